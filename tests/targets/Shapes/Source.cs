using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static Shapes.Parking;

namespace Shapes;

/// <summary>Methods whose names in metadata are not those of the source.</summary>
public static unsafe class Source
{
    private static readonly object Free = new(), Held = new();

    public static void Start()
    {
        Parking.Start("plain", () => Plain("tea", 3, ref Counter, out _, [], null));
        Parking.Start("exact", () => new Box<int>.Lid<double>().Open(1, 2.0, new KeyValuePair<long, byte>()));
        Parking.Start("shared", () => new Box<string>.Lid<int>().Open("", 2, new KeyValuePair<Uri[], char>()));
        Parking.Start("async", () => Machines.Fetch(1).Wait());
        Parking.Start("overload", () => Machines.Fetch("").Wait());
        Parking.Start("generic-async", () => new Box<int>().Send(1, 2L).Wait());
        Parking.Start("iterator", () => _ = Machines.Count(3).Sum());
        Parking.Start("closures", () => Machines.Closures(1));
        Parking.Start("explicit", () => _ = ((IEnumerable<int>)new Box<int>()).Sum());
        Parking.Start("constructor", () => _ = new Built());
        Parking.Start("catch", () => Catch());
        Parking.Start("callback", () => Sort());
        Monitor.Enter(Held);
        Parking.Start("first-lock", () => TwoLocks(Held, Free));
        Parking.Start("second-lock", () => TwoLocks(Free, Held));
    }

    private static long Counter;

    [MethodImpl(Kept)]
    private static int Plain(string item, int count, ref long total, out List<int?>? rest, int[][,] grid, byte* raw)
    {
        rest = null;
        return Park() + 1;
    }

    [MethodImpl(Kept)]
    private static void TwoLocks(object first, object second)
    {
        Note();
        lock (first) // first-lock waits here
        {
            Counter++;
        }
        lock (second) // second-lock waits here
        {
            Counter--;
        }
    }

    [MethodImpl(Kept)]
    private static int Catch()
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
            return Park() + 1; // catch waits here
        }
    }

    [DllImport("libc", SetLastError = true)]
    private static extern void qsort(int[] items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    private static int Compare(int* left, int* right) => Park() + 1;

    [MethodImpl(Kept)]
    private static int Sort()
    {
        qsort([2, 1], 2, sizeof(int), &Compare);
        return 1;
    }

    private sealed class Built
    {
        [MethodImpl(Kept)]
        public Built() => Counter += Park();
    }
}

public sealed class Box<T> : IEnumerable<int>
{
    public async Task<int> Send<TBody>(T key, TBody body)
    {
        await Task.CompletedTask;
        return Park();
    }

    IEnumerator<int> IEnumerable<int>.GetEnumerator()
    {
        yield return Park();
    }

    System.Collections.IEnumerator System.Collections.IEnumerable.GetEnumerator() => throw new NotSupportedException();

    public sealed class Lid<TLid>
    {
        [MethodImpl(Kept)]
        public int Open<TKey>(T content, TLid lid, TKey key) => Park() + 1;
    }
}

public static class Machines
{
    public static async Task<int> Fetch(int id)
    {
        await Task.CompletedTask;
        return Park();
    }

    public static async Task<int> Fetch(string name)
    {
        await Task.CompletedTask;
        return Park();
    }

    public static IEnumerable<int> Count(int limit)
    {
        yield return limit;
        yield return Park();
    }

    [MethodImpl(Kept)]
    public static int Closures(int captured)
    {
        Func<int, Task<int>> later = async delay =>
        {
            await Task.CompletedTask;
            return Inner(delay);
        };
        Func<string, int> now = [MethodImpl(Kept)] (text) => later(captured).Result;
        return now("") + 1;

        [MethodImpl(Kept)]
        static int Inner(int depth) => Park() + 1;
    }
}
