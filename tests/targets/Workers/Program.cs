using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Workers;

/// <summary>
/// A target whose threads come and go, or compute. It builds for .NET 6 too. Each line of input is
/// a command with its numbers, which it answers with one number. To an empty line it answers with
/// the rounds of work done, and the time.
/// </summary>
public static class Program
{
    private static int started;
    private static long rounds, repeats;
    private static volatile bool repeating;
    private static Thread? repeater;

    public static void Main()
    {
        Console.WriteLine($"ready {Environment.ProcessId}");
        while (Console.ReadLine()?.Split(' ') is { } words)
        {
            if (words[0] == "")
            {
                Console.WriteLine($"{Interlocked.Read(ref rounds)} {Stopwatch.GetTimestamp()}");
                continue;
            }
            int[] numbers = words[1..].Select(int.Parse).ToArray();
            Console.WriteLine(words[0] switch
            {
                "churn" => Churn(numbers[0], numbers[1]),
                "flood" => Flood(numbers[0]),
                "repeat" => Repeat(),
                "rest" => Rest(),
                "work" => Work(numbers[0], numbers[1]),
                "throw" => Throw("asked"),
                _ => throw new ArgumentException(words[0]),
            });
        }
    }

    /// <summary>Runs threads one after another. Each throws its number.</summary>
    private static long Churn(int count, int mostPerSecond)
    {
        long next = 0;
        for (int i = 0; i < count; i++)
        {
            // Time that was lost is not made up for, which would be a burst.
            next = Math.Max(next, Stopwatch.GetTimestamp() - Stopwatch.Frequency / 200);
            next += Stopwatch.Frequency / mostPerSecond;
            while (Stopwatch.GetTimestamp() < next)
            {
                Thread.Sleep(1);
            }
            int number = started++;
            var thread = new Thread(() => Throw(number.ToString()));
            thread.Start();
            thread.Join();
            // The runtime frees a thread only once its object has been finalized.
            if (number % 500 == 0)
            {
                GC.Collect();
            }
        }
        return started;
    }

    /// <summary>Throws exceptions whose events are large, and waits for them to be sent.</summary>
    private static long Flood(int count)
    {
        string message = new('x', 10_000);
        for (int i = 0; i < count; i++)
        {
            Throw(message);
        }
        Thread.Sleep(700);
        return count;
    }

    /// <summary>Throws the same exception over and over on one thread, until Rest.</summary>
    private static long Repeat()
    {
        repeating = true;
        repeater = new Thread(() =>
        {
            while (repeating)
            {
                Throw("again");
                if (++repeats % 4 == 0)
                {
                    Thread.Sleep(1);
                }
            }
        });
        repeater.Start();
        return 0;
    }

    private static long Rest()
    {
        repeating = false;
        repeater!.Join();
        return repeats;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long Throw(string message)
    {
        try
        {
            throw new InvalidOperationException(message);
        }
        catch (InvalidOperationException)
        {
            return 0;
        }
    }

    /// <summary>Starts threads that count rounds of work, and others that only wait.</summary>
    private static long Work(int busy, int parked)
    {
        for (int i = 0; i < busy + parked; i++)
        {
            ThreadStart body = i < busy ? Compute : Park;
            new Thread(body) { Name = i < busy ? "busy" : "parked", IsBackground = true }.Start();
        }
        return 0;
    }

    private static void Compute()
    {
        while (true)
        {
            Round();
            Interlocked.Increment(ref rounds);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Round() => string.Join(',', Enumerable.Range(0, 1000)).Length;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Park() => Thread.Sleep(Timeout.Infinite);
}
