// A small web service on a free loopback port. Prints "ready URL", answers each line of input with
// the number of requests served and the time in nanoseconds, and lives until its input ends.
WebApplicationBuilder builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
WebApplication app = builder.Build();
app.MapGet("/cart", Shop.Cart.LoadAsync);
await app.StartAsync();
Console.WriteLine($"ready {app.Urls.Single()}");
while (Console.ReadLine() is not null)
{
    Console.WriteLine($"{Shop.Cart.Served} {System.Diagnostics.Stopwatch.GetTimestamp()}");
}

namespace Shop
{
    public record Item(string Name, decimal Price);

    public static class Cart
    {
        private static long served;

        public static long Served => Volatile.Read(ref served);

        public static async Task<Item[]> LoadAsync()
        {
            Interlocked.Increment(ref served);
            await Task.Yield();
            return [.. Enumerable.Range(1, 10).Select(i => new Item($"item-{i}", i * 1.5m))];
        }
    }
}
