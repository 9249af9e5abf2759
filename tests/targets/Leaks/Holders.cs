using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Leaks;

internal sealed class Order
{
    public byte[] Receipt { get; } = new byte[40];
}

internal sealed class Link(Link? next)
{
    public Link? Next { get; } = next;
}

internal static class Cache
{
    public static readonly Dictionary<int, Order> Map = [];

    public static Link? Head { get; private set; }

    public static void Add(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Map.Add(Map.Count, new Order());
        }
    }

    public static void Link(int count)
    {
        for (int i = 0; i < count; i++)
        {
            Head = new Link(Head);
        }
    }
}

internal sealed class Ticker
{
    public static readonly Ticker Shared = new();

    public event Action? Changed;

    public void Raise() => Changed?.Invoke();
}

internal sealed class Subscriber
{
    public void OnChanged() => Console.WriteLine(this);
}

internal sealed class Timed;

internal sealed class Stacked;

internal sealed class Handled;

internal sealed class Attached;

internal sealed class OfThread;

internal sealed class OfGeneric;

internal sealed class InStruct;

internal sealed class Dead;

internal sealed class Shared
{
    public byte[] Bytes { get; } = new byte[10_000];
}

internal sealed record Left(Shared Shared);

internal sealed record Right(Shared Shared);

internal sealed class Waiting
{
    private static readonly ManualResetEventSlim Never = new();

    ~Waiting() => Never.Wait();
}

internal static class Shelf<TItem>
{
    public static readonly List<TItem> Items = [];
}

internal static class Holders
{
    private static readonly ConditionalWeakTable<object, Attached> Table = [];
    private static readonly List<object> Keys = [];
    private static readonly (int Number, InStruct? Item, long More)[] Structs = new (int, InStruct?, long)[20_000];
    private static readonly List<Left> Lefts = [];
    private static readonly List<Right> Rights = [];

    [ThreadStatic]
    private static List<OfThread>? ofThread;

    /// <summary>Makes 100 objects of each type, and one that only a stack holds.</summary>
    public static void HoldInEveryWay()
    {
        MakeWaiting();
        GC.Collect();
        ofThread = [];
        for (int i = 0; i < 100; i++)
        {
            Ticker.Shared.Changed += new Subscriber().OnChanged;
            StartTimer();
            GCHandle.Alloc(new Handled());
            Keys.Add(new object());
            Table.Add(Keys[^1], new Attached());
            ofThread.Add(new OfThread());
            Shelf<OfGeneric>.Items.Add(new OfGeneric());
            Structs[i * 200].Item = new InStruct();
            var shared = new Shared();
            Lefts.Add(new Left(shared));
            Rights.Add(new Right(shared));
            GC.KeepAlive(new WeakReference(new Dead()));
        }
        using var made = new ManualResetEventSlim();
        new Thread(() => HoldOnStack(made)) { IsBackground = true }.Start();
        made.Wait();
    }

    /// <summary>The callback keeps the Timer from being finalized, as an undisposed one does.</summary>
    private static void StartTimer()
    {
        var timed = new Timed();
        Timer? timer = null;
        timer = new Timer(_ => GC.KeepAlive((timed, timer)), null, TimeSpan.FromDays(1), TimeSpan.FromDays(1));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void MakeWaiting()
    {
        for (int i = 0; i < 100; i++)
        {
            GC.KeepAlive(new Waiting());
        }
    }

    private static void HoldOnStack(ManualResetEventSlim made)
    {
        var stacked = new Stacked();
        made.Set();
        Thread.Sleep(Timeout.Infinite);
        GC.KeepAlive(stacked);
    }
}
