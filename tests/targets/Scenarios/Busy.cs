using System.Runtime.CompilerServices;

namespace Scenarios;

/// <summary>
/// `Busy PARKED`: one thread splits its time 75:25 between two call-free leaves. Any line is
/// answered with the number of rounds done and the time in nanoseconds. With `Busy PARKED turns`,
/// pairs of threads take turns at it, and so switch thousands of times a second.
/// </summary>
public static class Busy
{
    private static long rounds;

    public static ulong Sink { get; private set; }

    public static void Start(string[] args)
    {
        int parked = args.Length > 0 ? int.Parse(args[0]) : 0;
        Program.AwaitBlocked([.. Enumerable.Range(0, parked).Select(i => Program.Spawn($"parked-{i}", Park, 256 << 10))]);
        if (args is [_, "turns"])
        {
            for (int started = 0; started < Environment.ProcessorCount; started += 2)
            {
                AutoResetEvent first = new(true), second = new(false);
                Program.Spawn("busy", () => TakeTurns(first, second));
                Program.Spawn("busy", () => TakeTurns(second, first));
            }
        }
        else
        {
            Program.Spawn("busy", Work);
        }
        Program.OnLine += _ => Console.WriteLine($"{Volatile.Read(ref rounds)} {System.Diagnostics.Stopwatch.GetTimestamp()}");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Park() => Thread.Sleep(Timeout.Infinite);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Work()
    {
        while (true)
        {
            Sink = Light(Heavy(Sink));
            Volatile.Write(ref rounds, rounds + 1);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void TakeTurns(AutoResetEvent mine, AutoResetEvent theirs)
    {
        while (mine.WaitOne())
        {
            Sink = Light(Heavy(Sink));
            theirs.Set();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static ulong Heavy(ulong state)
    {
        for (int i = 0; i < 30_000; i++)
        {
            state = (state ^ (state >> 7)) * 6364136223846793005 + 1;
        }
        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static ulong Light(ulong state)
    {
        for (int i = 0; i < 10_000; i++)
        {
            state = (state ^ (state >> 7)) * 6364136223846793005 + 1;
        }
        return state;
    }
}
