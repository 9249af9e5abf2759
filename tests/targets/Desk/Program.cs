// A web service with every kind of endpoint, all of them small. Prints "ready URL HTTP2-URL", and
// lives until its input ends.
using System.Diagnostics;
using Desk;
using Microsoft.AspNetCore.Mvc;
using Microsoft.AspNetCore.Server.Kestrel.Core;

WebApplicationBuilder builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
builder.WebHost.ConfigureKestrel(kestrel =>
{
    kestrel.Listen(System.Net.IPAddress.Loopback, 0);
    kestrel.Listen(System.Net.IPAddress.Loopback, 0, port => port.Protocols = HttpProtocols.Http2);
});
builder.Services.AddControllers();
WebApplication app = builder.Build();
app.MapGet("/static/{id}", Handlers.Plain);
app.MapGet("/lambda/{id}", (int id) => id + 1);
app.MapPost("/body", Handlers.Body);
app.MapGet("/async/{id}", Handlers.LaterAsync);
app.MapGet("/filtered/{id}", Handlers.Filtered).AddEndpointFilter((context, next) => next(context));
app.MapGet("/wrapped/{id}", Handlers.Wrapped).AddEndpointFilterFactory((_, next) => context => next(context));
app.MapMethods("/checkout/{id}", ["GET", "POST"], Handlers.CheckOutAsync);
app.MapGet("/spin/{count}", Handlers.Spin);
app.MapGet("/collect", Handlers.Collect);
app.MapGet("/fail", Handlers.Fail);
app.MapGet("/wait/{id}", Handlers.WaitAsync);
app.MapGet("/waiting", () => Handlers.Waiting);
app.MapGet("/release/{id}", Handlers.Release);
app.MapControllers();
await app.StartAsync();
Console.WriteLine($"ready {string.Join(' ', app.Urls)}");
Console.In.ReadToEnd();

namespace Desk
{
    public record Basket(int Id);

    public static class Handlers
    {
        private static readonly TaskCompletionSource Released = new();
        private static int waiting;

        public static int Waiting => Volatile.Read(ref waiting);

        public static int Plain(int id) => id + 1;

        public static int Body(Basket basket) => basket.Id + 1;

        public static int Filtered(int id) => id + 1;

        public static int Wrapped(int id) => id + 1;

        public static async Task<int> LaterAsync(int id, string? unused)
        {
            await Task.Yield();
            return id + 1;
        }

        public static int Step(int id) => id;

        public static async Task<int> CheckOutAsync(int id)
        {
            Step(id);
            await LaterAsync(id, null);
            return await Task.Run(() => Step(id));
        }

        /// <summary>The time for one call of Step, in nanoseconds.</summary>
        public static double Spin(int count)
        {
            long start = Stopwatch.GetTimestamp();
            for (int i = 0; i < count; i++)
            {
                Step(i);
            }
            return Stopwatch.GetElapsedTime(start).TotalNanoseconds / count;
        }

        public static void Collect()
        {
            for (int i = 0; i < 4; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }

        public static int Fail() => throw new InvalidOperationException("no stock");

        public static async Task<int> WaitAsync(int id)
        {
            Interlocked.Increment(ref waiting);
            await Released.Task.ConfigureAwait(false);
            return Step(id);
        }

        /// <summary>Runs the rest of the waiting requests on its own stack.</summary>
        public static int Release(int id)
        {
            Released.SetResult();
            return Step(id);
        }
    }

    [ApiController]
    public class TillController : ControllerBase
    {
        [HttpGet("action/{id}")]
        public int Action(int id) => id + 1;

        [HttpGet("async-action/{id}")]
        public async Task<int> AsyncAction(int id, string? unused)
        {
            await Task.Yield();
            return id + 1;
        }
    }
}
