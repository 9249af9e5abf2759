using System.Collections.Concurrent;
using System.Runtime.CompilerServices;

namespace Awaits;

internal static class Deadlocks
{
    private static readonly object Ledger = new();

    public static string ThroughLock() => Start("holder", () => HoldAndWait(Timeout.Infinite));

    /// <summary>This one would end by itself.</summary>
    public static string WithTimeout() => Start("holder", () => HoldAndWait(3_600_000));

    public static string ThroughContext() => Start("window", () =>
    {
        SynchronizationContext.SetSynchronizationContext(new MessageLoop());
        OnClick();
    });

    private static string Start(string name, Action work)
    {
        new Thread(() => work()) { Name = name, IsBackground = true }.Start();
        return "";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void HoldAndWait(int milliseconds)
    {
        lock (Ledger)
        {
            PostAsync().Wait(milliseconds);
        }
    }

    private static async Task PostAsync()
    {
        await Task.Yield();
        lock (Ledger)
        {
            Console.WriteLine("posted");
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void OnClick() => Console.WriteLine(LoadAsync().Result);

    private static async Task<int> LoadAsync()
    {
        await Task.Delay(1).ConfigureAwait(ConfigureAwaitOptions.ForceYielding | ConfigureAwaitOptions.ContinueOnCapturedContext);
        return 1;
    }

    private sealed class MessageLoop : SynchronizationContext
    {
        private readonly ConcurrentQueue<(SendOrPostCallback, object?)> messages = new();

        public override void Post(SendOrPostCallback d, object? state) => messages.Enqueue((d, state));
    }
}
