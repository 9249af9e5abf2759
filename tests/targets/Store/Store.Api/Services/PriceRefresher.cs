using Store.Domain;

namespace Store.Api.Services;

public class PriceRefresher : BackgroundService
{
    protected override async Task ExecuteAsync(CancellationToken stoppingToken)
    {
        using var timer = new PeriodicTimer(TimeSpan.FromSeconds(30));
        while (await timer.WaitForNextTickAsync(stoppingToken))
        {
            Visits.AnnouncePrices();
        }
    }
}
