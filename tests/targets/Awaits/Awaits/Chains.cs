using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Threading.Channels;

namespace Awaits;

/// <summary>Each comment that begins with "await:" marks where the method of that name comes to rest.</summary>
internal static class Chains
{
    private static readonly SemaphoreSlim Gate = new(0);
    private static readonly TaskCompletionSource Never = new();
    private static readonly Channel<int> Inbox = Channel.CreateUnbounded<int>();
    private static readonly List<object> Kept = [];

    /// <summary>Gives the port of a peer that never answers.</summary>
    public static string Start()
    {
        var peer = new TcpListener(IPAddress.Loopback, 0);
        peer.Start();
        Kept.Add(peer);
        for (int i = 0; i < 7; i++)
        {
            Kept.Add(OuterAsync());
        }
        Kept.AddRange([SleepAsync(), ReadAsync(), ReceiveAsync(peer.LocalEndpoint), UsePooledAsync(), ConsumeAsync()]);
        Kept.AddRange([AllAsync(), AnyAsync(), ContinueAsync(), RunAsync(), new Shelf<string>().TakeAsync<int>()]);
        Kept.AddRange([Functional.wait(Gate), Basic.WaitAsync(Gate)]);
        new Thread(() => BlockedOnAsync().Wait()) { Name = "blocked", IsBackground = true }.Start();
        return $"{((IPEndPoint)peer.LocalEndpoint).Port}";
    }

    private static async Task OuterAsync()
    {
        await Task.Yield();
        await InnerAsync(); // await: Awaits.Chains.OuterAsync
        await Task.Yield();
    }

    private static async ValueTask<int> InnerAsync()
    {
        await Task.Delay(1);
        await Gate.WaitAsync(new CancellationTokenSource().Token).ConfigureAwait(false); // await: Awaits.Chains.InnerAsync
        return 1;
    }

    private static async Task SleepAsync() => await Task.Delay(TimeSpan.FromDays(1)); // await: Awaits.Chains.SleepAsync

    private static async Task ReadAsync() => await Inbox.Reader.ReadAsync(); // await: Awaits.Chains.ReadAsync

    private static async Task ReceiveAsync(EndPoint peer)
    {
        using var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
        await socket.ConnectAsync(peer);
        await socket.ReceiveAsync(new byte[1].AsMemory()); // await: Awaits.Chains.ReceiveAsync
    }

    private static async Task UsePooledAsync() => await PooledAsync(); // await: Awaits.Chains.UsePooledAsync

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    private static async ValueTask PooledAsync() => await Never.Task; // await: Awaits.Chains.PooledAsync

    private static async Task ConsumeAsync()
    {
        await foreach (int item in ProduceAsync()) // await: Awaits.Chains.ConsumeAsync
        {
            Kept.Add(item);
        }
    }

    private static async IAsyncEnumerable<int> ProduceAsync()
    {
        await Never.Task; // await: Awaits.Chains.ProduceAsync
        yield return 1;
    }

    private static async Task PartAsync() => await Gate.WaitAsync(); // await: Awaits.Chains.PartAsync

    private static async Task AllAsync() => await Task.WhenAll(PartAsync(), PartAsync(), PartAsync()); // await: Awaits.Chains.AllAsync

    private static async Task AnyAsync() => await Task.WhenAny(PartAsync(), Task.Delay(TimeSpan.FromDays(1))); // await: Awaits.Chains.AnyAsync

    private static async Task ContinueAsync() => await PartAsync().ContinueWith(_ => 1); // await: Awaits.Chains.ContinueAsync

    private static async Task RunAsync() => await Task.Run(PartAsync); // await: Awaits.Chains.RunAsync

    private static async Task BlockedOnAsync() => await Never.Task; // await: Awaits.Chains.BlockedOnAsync

    private sealed class Shelf<TItem>
    {
        public async Task<TKey?> TakeAsync<TKey>()
        {
            await Never.Task; // await: Awaits.Chains+Shelf.TakeAsync
            return default;
        }
    }
}
