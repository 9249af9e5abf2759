// A web service that sends every kind of event. Prints "ready URL", and answers each line of input,
// which names a method of Commands and may give it numbers, with its result as JSON.
using System.Text.Json;
using Events;

WebApplicationBuilder builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders().AddEventSourceLogger().AddFilter("Microsoft", LogLevel.Warning);
builder.WebHost.UseUrls("http://127.0.0.1:0");
WebApplication app = builder.Build();
app.MapGet("/status/{code}", (int code) => Results.StatusCode(code));
app.MapGet("/throw", string () => throw new NotSupportedException());
app.MapPost("/wait/{ms}", (int ms) => Task.Delay(ms));
app.MapGet("/renamed", (HttpContext context) =>
{
    context.TraceIdentifier = Guid.NewGuid().ToString();
    return Results.StatusCode(202);
});
await app.StartAsync();

var commands = ActivatorUtilities.CreateInstance<Commands>(app.Services);
Console.WriteLine($"ready {app.Urls.Single()}");
while (Console.ReadLine()?.Split(' ') is { } words)
{
    object[] numbers = [.. words[1..].Select(word => (object)int.Parse(word))];
    Console.WriteLine(JsonSerializer.Serialize(typeof(Commands).GetMethod(words[0])!.Invoke(commands, numbers)));
}
