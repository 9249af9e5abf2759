using Microsoft.AspNetCore.Mvc;
using Store.Infrastructure;

namespace Store.Api.Controllers;

/// <summary>Checks that all fail, and put a secret in an argument, an exception and a log message.</summary>
[ApiController]
[Route("checks")]
public class ChecksController(IConfiguration settings, ShippingClient shipping, ILogger<ChecksController> log)
    : ControllerBase
{
    [HttpGet]
    public async Task<bool[]> Run() =>
    [
        await PassesAsync(() => OrderRepository.CheckAsync($"{settings.GetConnectionString("Store")};Database=replica")),
        await PassesAsync(() => shipping.QuoteAsync("nowhere")),
        await PassesAsync(() => CheckAdministrator(Request.Headers.Authorization.ToString())),
        await PassesAsync(() => CheckArguments(Environment.CommandLine)),
    ];

    private static Task CheckAdministrator(string header) =>
        throw new UnauthorizedAccessException($"No administrator sent Authorization: {header}");

    private static Task CheckArguments(string line) => throw new ArgumentException($"No region is set in {line}");

    private async Task<bool> PassesAsync(Func<Task> check)
    {
        try
        {
            await check();
            return true;
        }
        catch (Exception failure)
        {
            log.LogWarning(failure, "A check failed: {Reason}", failure.Message);
            return false;
        }
    }
}
