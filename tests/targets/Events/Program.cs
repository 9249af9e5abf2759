// A web service that sends every kind of event. Prints "ready URL URL", of which the second is for
// HTTP/2. Answers each line of input, which names a method of Commands and may give it numbers, with
// its result as JSON. With TILL_SLIM set, it has no loggers but those of CreateSlimBuilder.
using System.Net;
using System.Text.Json;
using Events;
using Microsoft.AspNetCore.Server.Kestrel.Core;

WebApplicationBuilder builder = Environment.GetEnvironmentVariable("TILL_SLIM") is null ? Full() : Slim();
builder.Logging.AddFilter("Microsoft", LogLevel.Warning);
builder.WebHost.ConfigureKestrel(kestrel =>
{
    kestrel.Listen(IPAddress.Loopback, 0);
    kestrel.Listen(IPAddress.Loopback, 0, port => port.Protocols = HttpProtocols.Http2);
});
WebApplication app = builder.Build();
app.UseWebSockets();
app.MapGet("/status/{code}", (int code) => Results.StatusCode(code));
app.MapGet("/throw", string () => throw new NotSupportedException());
app.MapPost("/wait/{ms}", (int ms) => Task.Delay(ms));
app.MapGet("/renamed", (HttpContext context) =>
{
    context.TraceIdentifier = Guid.NewGuid().ToString();
    return Results.StatusCode(202);
});
Endpoints.Map(app);
await app.StartAsync();

var commands = ActivatorUtilities.CreateInstance<Commands>(app.Services);
Console.WriteLine($"ready {string.Join(' ', app.Urls)}");
while (Console.ReadLine()?.Split(' ') is { } words)
{
    object[] numbers = [.. words[1..].Select(word => (object)int.Parse(word))];
    Console.WriteLine(JsonSerializer.Serialize(typeof(Commands).GetMethod(words[0])!.Invoke(commands, numbers)));
}

WebApplicationBuilder Full()
{
    WebApplicationBuilder full = WebApplication.CreateBuilder(args);
    full.Logging.ClearProviders().AddEventSourceLogger();
    return full;
}

WebApplicationBuilder Slim()
{
    WebApplicationBuilder slim = WebApplication.CreateSlimBuilder(args);
    slim.Logging.ClearProviders();
    return slim;
}
