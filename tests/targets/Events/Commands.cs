using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Runtime.CompilerServices;

namespace Events;

public sealed class Commands
{
    public const string Hostile = "</script><img src=x onerror=alert(1)>\u001b[2J\"\U0001F600";

    private readonly ILogger cart, audit;
    private readonly DiagnosticListener listener = new("Till");
    private readonly Meter meter = new("Till.Meters");
    private readonly Counter<int> sales;
    private readonly Histogram<double> latency;

    public Commands(ILoggerFactory loggers)
    {
        cart = loggers.CreateLogger("Till.Cart");
        audit = loggers.CreateLogger("Till.Audit");
        sales = meter.CreateCounter<int>("sales", "items");
        latency = meter.CreateHistogram<double>("latency", "ms");
        meter.CreateObservableGauge("queue", () => 17);
        meter.CreateObservableGauge("stock", () => 5);
        GC.KeepAlive(TillSource.Log);
    }

    public void Throw(int depth)
    {
        try
        {
            Fail(depth);
        }
        catch (InvalidOperationException)
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static int Fail(int depth) =>
        depth > 0 ? Fail(depth - 1) + 1 : throw new InvalidOperationException(Hostile);

    public void Collect()
    {
        GC.Collect(0);
        GC.Collect(2, GCCollectionMode.Forced, blocking: true);
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        Thread.Sleep(200);
    }

    public void Write()
    {
        TillSource.Log.Sold("tea", 2);
        TillSource.Log.Sold(Hostile, 40);
        TillSource.Log.Failed("jam");
        TillSource.Log.Kinds(true, -5, long.MinValue, ulong.MaxValue, 0.1f, double.NaN, 'é',
            Guid.Parse("00112233-4455-6677-8899-aabbccddeeff"),
            new DateTime(2024, 2, 29, 1, 2, 3, DateTimeKind.Utc));
        TillSource.Log.Write("Nested", new { paid = true, buyer = new { name = "Ann", age = 41 } });
        ListSource.Log.Lists([3, 4], [], "end");
    }

    /// <summary>A pair that ends on another thread, around one that is short.</summary>
    public void Pair(int ms) => _ = Task.Run(async () =>
    {
        TillSource.Log.OrderStart(ms);
        TillSource.Log.PayStart();
        TillSource.Log.PayStop();
        await Task.Delay(ms);
        TillSource.Log.OrderStop("shipped");
    });

    public void Log(int number)
    {
        cart.LogWarning("Cart {Number} is stuck", number);
        audit.LogDebug("Audit {Number}", number);
        if (listener.IsEnabled("Rang"))
        {
            listener.Write("Rang", new { Number = number });
        }
    }

    public void Measure()
    {
        sales.Add(7, new KeyValuePair<string, object?>("shop", "north"));
        latency.Record(64);
    }

    /// <summary>Sends events that are all different, as fast as it can.</summary>
    public void Flood(int count)
    {
        string padding = new('x', 200);
        for (int i = 0; i < count; i++)
        {
            TillSource.Log.Sold(padding + i, i);
        }
    }

    /// <summary>For the benchmark: prints the nanoseconds that each of these takes.</summary>
    public void Time(int what, int count)
    {
        Action<int> act = what switch
        {
            0 => _ => Throw(5),
            1 => _ => GC.Collect(0),
            2 => i => TillSource.Log.Sold("tea", i),
            _ => i => cart.LogWarning("Cart {Number} is stuck", i),
        };
        long start = Stopwatch.GetTimestamp();
        for (int i = 0; i < count; i++)
        {
            act(i);
        }
        Console.WriteLine(Stopwatch.GetElapsedTime(start).TotalNanoseconds / count);
    }
}
