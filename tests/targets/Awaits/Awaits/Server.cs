using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using Microsoft.AspNetCore.Server.Kestrel.Core;

namespace Awaits;

/// <summary>A server that sends itself requests, over HTTP/1.1 and HTTP/2.</summary>
internal static class Server
{
    private static readonly SemaphoreSlim Gate = new(0);
    private static readonly SemaphoreSlim Arrived = new(0);
    private static readonly HttpClient Client = NewClient(int.MaxValue);
    private static readonly HttpClient Narrow = NewClient(2);
    private static readonly TcpListener SilentPeer = new(IPAddress.Loopback, 0);
    private static readonly List<object> Kept = [];
    private static string[] urls = [];

    /// <summary>Without a logger, hosting keeps no record of when a request began.</summary>
    public static string Start(bool logs)
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        if (logs)
        {
            builder.Logging.AddConsole().SetMinimumLevel(LogLevel.Critical);
        }
        builder.WebHost.ConfigureKestrel(kestrel =>
        {
            kestrel.Listen(IPAddress.Loopback, 0);
            kestrel.Listen(IPAddress.Loopback, 0, options => options.Protocols = HttpProtocols.Http2);
        });
        WebApplication app = builder.Build();
        app.UseWebSockets();
        app.MapGet("/hello", () => "hello");
        app.MapPost("/orders/{id}", EnterAsync);
        app.MapGet("/block", Block);
        app.MapGet("/relay", RelayAsync);
        app.MapGet("/events", SendEventsAsync);
        app.MapGet("/socket", ListenAsync);
        app.StartAsync().Wait();
        urls = [.. app.Urls];
        Client.GetStringAsync($"{urls[0]}/hello").Wait();
        return urls[0];
    }

    public static string SendStuckRequests()
    {
        for (int id = 0; id < 8; id++)
        {
            bool isHttp2 = id >= 5;
            Kept.Add(Client.SendAsync(new HttpRequestMessage(HttpMethod.Post, $"{urls[isHttp2 ? 1 : 0]}/orders/{id}?a=b")
            {
                Version = isHttp2 ? HttpVersion.Version20 : HttpVersion.Version11,
                VersionPolicy = HttpVersionPolicy.RequestVersionExact,
            }));
        }
        Kept.Add(Client.GetAsync($"{urls[0]}/block"));
        return AwaitArrivals(9);
    }

    public static string OpenStreams()
    {
        var socket = new ClientWebSocket();
        socket.Options.Proxy = null;
        socket.ConnectAsync(new Uri($"{urls[0].Replace("http", "ws")}/socket"), default).Wait();
        Kept.AddRange([socket, Client.GetStreamAsync($"{urls[0]}/events").Result]);
        return AwaitArrivals(2);
    }

    public static string ExhaustPool()
    {
        SilentPeer.Start();
        for (int i = 0; i < 7; i++)
        {
            Kept.Add(Client.GetAsync($"{urls[0]}/relay"));
        }
        AwaitArrivals(7);
        return $"{((IPEndPoint)SilentPeer.LocalEndpoint).Port}";
    }

    private static HttpClient NewClient(int connections) =>
        new(new SocketsHttpHandler { UseProxy = false, MaxConnectionsPerServer = connections }) { Timeout = Timeout.InfiniteTimeSpan };

    private static string AwaitArrivals(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Arrived.Wait();
        }
        return "";
    }

    private static async Task EnterAsync(int id)
    {
        Arrived.Release();
        await Gate.WaitAsync(); // await: Awaits.Server.EnterAsync
    }

    private static void Block()
    {
        Arrived.Release();
        Thread.Sleep(Timeout.Infinite);
    }

    private static async Task<string> RelayAsync()
    {
        Arrived.Release();
        return await Narrow.GetStringAsync($"http://{SilentPeer.LocalEndpoint}/");
    }

    private static async Task SendEventsAsync(HttpResponse response)
    {
        response.ContentType = "text/event-stream";
        await response.WriteAsync("data: first\n\n");
        await response.Body.FlushAsync();
        Arrived.Release();
        await Gate.WaitAsync();
    }

    private static async Task ListenAsync(HttpContext context)
    {
        using WebSocket socket = await context.WebSockets.AcceptWebSocketAsync();
        Arrived.Release();
        await socket.ReceiveAsync(new byte[16], default);
    }
}
