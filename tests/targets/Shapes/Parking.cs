using System.Collections.Concurrent;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Text.Json.Nodes;

namespace Shapes;

public static class Parking
{
    public const MethodImplOptions Kept = MethodImplOptions.NoInlining;

    private static readonly ConcurrentDictionary<string, StackTrace> Traces = new();

    /// <summary>Returns once the new thread is parked.</summary>
    public static Thread Start(string name, ThreadStart body)
    {
        var thread = new Thread(body) { Name = name, IsBackground = true };
        Traces.TryRemove(name, out _);
        thread.Start();
        while (!Traces.ContainsKey(name) || !thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin))
        {
            Thread.Sleep(1);
        }
        return thread;
    }

    [MethodImpl(Kept)]
    public static void Note(int skipped = 1) => Traces[Thread.CurrentThread.Name!] = new StackTrace(skipped, true);

    public static void Forget(string name) => Traces.TryRemove(name, out _);

    /// <summary>Sleeps until interrupted. Callers use the result, so that theirs is no tail call.</summary>
    [MethodImpl(Kept)]
    public static int Park()
    {
        Note(2);
        try
        {
            Thread.Sleep(Timeout.Infinite);
        }
        catch (ThreadInterruptedException)
        {
        }
        return 0;
    }

    public static string Describe()
    {
        var threads = new JsonObject();
        foreach ((string name, StackTrace trace) in Traces)
        {
            threads[name] = new JsonArray([.. trace.GetFrames().Select(Describe)]);
        }
        return threads.ToJsonString();
    }

    private static JsonNode Describe(StackFrame frame) => new JsonObject
    {
        ["type"] = frame.GetMethod()?.DeclaringType?.ToString().Split('[')[0],
        ["method"] = frame.GetMethod()?.Name,
        ["file"] = frame.GetFileName(),
        ["line"] = frame.GetFileLineNumber(),
    };
}
