using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;

namespace Shares;

/// <summary>
/// Workloads whose true shares the kernel tells. A line "SECONDS WORKLOAD..." runs each workload on
/// a thread of its own. The answer is JSON: the nanoseconds of CPU time of each method of
/// <see cref="Methods"/>, and of the whole process.
/// </summary>
public static class Program
{
    private const long Millisecond = 1_000_000;

    private static readonly Dictionary<string, Action> Workloads = new()
    {
        ["plain"] = () => { Methods.Heavy(About(1.4)); Methods.Light(About(0.6)); },
        ["beat"] = () => { Methods.Heavy(7 * Millisecond); Methods.Light(3 * Millisecond); },
        ["brief"] = () => { OnNewThread(() => Methods.Brief(About(1.5))); Methods.Light(About(0.55)); },
        ["long-calls"] = () => { Methods.LongCalls(About(2)); Methods.Light(About(2)); },
        ["short-calls"] = () => { Methods.ShortCalls(About(2)); Methods.Light(About(2)); },
        ["faults"] = () => { Methods.Faults(About(2)); Methods.LongCalls(About(1)); Methods.Light(About(1)); },
        ["handoffs"] = () => { Methods.Heavy(About(0.06)); OnPool(() => Methods.Light(1)); Methods.Nap(); },
        ["bursts"] = () => { Methods.Bursts(About(2)); Thread.Sleep(Random.Shared.Next(1, 12)); },
    };

    public static void Main()
    {
        Run(0.05, [.. Workloads.Keys]);
        Console.WriteLine("ready");
        while (Console.ReadLine()?.Split(' ') is { } words)
        {
            Console.WriteLine(Run(double.Parse(words[0]), words[1..]));
        }
    }

    private static string Run(double seconds, string[] names)
    {
        Methods.Spent.Clear();
        long before = Clock.Read(Clock.ProcessCpu), end = Clock.Read(Clock.Monotonic) + (long)(seconds * 1e9);
        Thread[] threads = [.. names.Select(name => new Thread(() => Repeat(Workloads[name], end)) { Name = name })];
        Array.ForEach(threads, thread => thread.Start());
        Array.ForEach(threads, thread => thread.Join());
        return JsonSerializer.Serialize(new { process = Clock.Read(Clock.ProcessCpu) - before, methods = Methods.Spent });
    }

    private static void Repeat(Action workload, long end)
    {
        while (Clock.Read(Clock.Monotonic) < end)
        {
            workload();
        }
    }

    private static long About(double milliseconds) => (long)(milliseconds * Millisecond * (2 + (2 * Random.Shared.NextDouble())) / 3);

    private static void OnPool(Action body) => ThreadPool.QueueUserWorkItem(_ => body());

    private static void OnNewThread(ThreadStart body)
    {
        var thread = new Thread(body);
        thread.Start();
        thread.Join();
    }
}

/// <summary>Each uses so many nanoseconds of its thread's CPU time.</summary>
public static unsafe class Methods
{
    private const MethodImplOptions Own = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;
    private const int Page = 4096, Block = 1 << 20;

    private static readonly int Zeros = open("/dev/zero", 0);
    private static readonly byte* Buffer = (byte*)NativeMemory.Alloc(Block);
    private static readonly byte* Pages = (byte*)NativeMemory.AlignedAlloc(Block, Page);
    private static ulong sink;

    public static System.Collections.Concurrent.ConcurrentDictionary<string, long> Spent { get; } = new();

    [MethodImpl(Own)]
    public static long Heavy(long ns) => Use(ns, &Compute) + 1;

    [MethodImpl(Own)]
    public static long Light(long ns) => Use(ns, &Compute) + 1;

    [MethodImpl(Own)]
    public static long Brief(long ns) => Use(ns, &Compute) + 1;

    [MethodImpl(Own)]
    public static long Bursts(long ns) => Use(ns, &Compute) + 1;

    [MethodImpl(Own)]
    public static long LongCalls(long ns) => Use(ns, &ReadBlock) + 1;

    [MethodImpl(Own)]
    public static long ShortCalls(long ns) => Use(ns, &ReadPages) + 1;

    [MethodImpl(Own)]
    public static long Faults(long ns) => Use(ns, &TouchNewPages) + 1;

    public static void Nap() => usleep(Random.Shared.Next(50, 400));

    [MethodImpl(Own)]
    private static long Use(long ns, delegate*<void> step, [CallerMemberName] string method = "")
    {
        long start = Clock.Read(Clock.ThreadCpu), used;
        do
        {
            step();
            used = Clock.Read(Clock.ThreadCpu) - start;
        }
        while (used < ns);
        return Spent.AddOrUpdate(method, static (_, more) => more, static (_, sum, more) => sum + more, used);
    }

    [MethodImpl(Own)]
    private static void Compute()
    {
        ulong state = sink;
        for (int i = 0; i < 30_000; i++)
        {
            state = ((state ^ (state >> 7)) * 6364136223846793005) + 1;
        }
        sink = state;
    }

    [MethodImpl(Own)]
    private static void ReadBlock() => read(Zeros, Buffer, Block);

    [MethodImpl(Own)]
    private static void ReadPages()
    {
        for (int i = 0; i < 100; i++)
        {
            read(Zeros, Buffer, Page);
        }
    }

    [MethodImpl(Own)]
    private static void TouchNewPages()
    {
        const int DontNeed = 4;
        madvise(Pages, Block, DontNeed);
        for (int at = 0; at < Block; at += Page)
        {
            Pages[at] = 1;
        }
    }

    [DllImport("libc")]
    private static extern int usleep(int microseconds);

    [DllImport("libc")]
    private static extern int open(string path, int flags);

    [DllImport("libc")]
    private static extern nint read(int descriptor, byte* into, nint size);

    [DllImport("libc")]
    private static extern int madvise(byte* start, nint size, int advice);
}

public static unsafe class Clock
{
    public const int Monotonic = 1, ProcessCpu = 2, ThreadCpu = 3;

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static long Read(int clock)
    {
        long* time = stackalloc long[2];
        clock_gettime(clock, time);
        return (time[0] * 1_000_000_000) + time[1];
    }

    [DllImport("libc")]
    private static extern int clock_gettime(int clock, long* time);
}
