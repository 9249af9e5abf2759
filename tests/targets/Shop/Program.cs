// A small web service on a free loopback port. Prints "ready URL", and lives until its input ends.
WebApplicationBuilder builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
WebApplication app = builder.Build();
app.MapGet("/cart", Shop.Cart.LoadAsync);
await app.StartAsync();
Console.WriteLine($"ready {app.Urls.Single()}");
await Console.In.ReadToEndAsync();

namespace Shop
{
    public record Item(string Name, decimal Price);

    public static class Cart
    {
        public static async Task<Item[]> LoadAsync()
        {
            await Task.Yield();
            return [.. Enumerable.Range(1, 10).Select(i => new Item($"item-{i}", i * 1.5m))];
        }
    }
}
