namespace Events;

/// <summary>Requests that are hard to record.</summary>
public static class Endpoints
{
    private static readonly HttpClient Client = new(new SocketsHttpHandler { UseProxy = false });

    public static void Map(WebApplication app)
    {
        app.MapGet("/shelves/{shelf}/items/{item}", (string shelf, string item) => shelf + item);
        app.MapGet("/late", FailLateAsync);
        app.MapGet("/relay/{count}", RelayAsync);
        app.MapPost("/echo", EchoAsync);
        app.Map("/hub", ListenAsync);
    }

    private static async Task FailLateAsync(HttpResponse response)
    {
        await response.WriteAsync("so far, so good");
        throw new NotSupportedException();
    }

    private static async Task RelayAsync(HttpRequest request, int count)
    {
        for (int i = 0; i < count; i++)
        {
            using HttpResponseMessage answer = await Client.GetAsync($"http://{request.Host}/status/204?customer=ada");
        }
    }

    /// <summary>Takes another id, sends its headers, and ends when the client's body does.</summary>
    private static async Task EchoAsync(HttpContext context, int status)
    {
        context.TraceIdentifier = "the same for all";
        context.Response.StatusCode = status;
        await context.Response.Body.FlushAsync();
        await context.Request.Body.CopyToAsync(Stream.Null);
    }

    private static async Task ListenAsync(HttpContext context)
    {
        using var socket = await context.WebSockets.AcceptWebSocketAsync();
        await socket.ReceiveAsync(new byte[16], default);
    }
}
