// Allocates as each line of its input asks, and answers with JSON.
//   mix MB     four types in a random order; gives the bytes that each took
//   cycle MB   the same in a fixed order
//   large      large arrays, on a thread of its own, until the process ends
using System.Runtime.CompilerServices;
using System.Text.Json;

namespace Mill;

sealed class Order
{
    public long Id, Customer, Total;
}

sealed class Box<T>
{
    public T? Value;
}

static class Program
{
    static readonly (string Type, Action Make, int Repeats)[] Kinds =
    [
        ("Mill.Order", MakeOrder, 50),
        ("Mill.Box<System.Decimal>", MakeBox, 40),
        ("System.String", MakeText, 8),
        ("System.Byte[]", MakeBuffer, 1),
    ];

    public static volatile object? Last;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeOrder() => Last = new Order { Id = 1, Customer = 2, Total = 3 };

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeBox() => Last = new Box<decimal> { Value = 1 };

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeText() => Last = new string('x', 100);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeBuffer() => Last = new byte[1500];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeLarge() => Last = new long[100_000];

    static Dictionary<string, long> Mix(long megabytes, bool inTurn)
    {
        var bytes = new long[Kinds.Length];
        var random = new Random(1);
        for (long total = 0, turn = 0; total < megabytes << 20; turn++)
        {
            int kind = inTurn ? (int)(turn % Kinds.Length) : random.Next(Kinds.Length);
            long before = GC.GetAllocatedBytesForCurrentThread();
            for (int i = 0; i < Kinds[kind].Repeats; i++)
                Kinds[kind].Make();
            long taken = GC.GetAllocatedBytesForCurrentThread() - before;
            bytes[kind] += taken;
            total += taken;
        }
        return Kinds.Zip(bytes).ToDictionary(pair => pair.First.Type, pair => pair.Second);
    }

    static bool StartChurn()
    {
        var thread = new Thread(() =>
        {
            for (; ; Thread.Sleep(5))
                MakeLarge();
        });
        thread.IsBackground = true;
        thread.Start();
        return true;
    }

    static void Main()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine()?.Split(' ') is { } words)
        {
            object answer =
                words[0] == "large" ? StartChurn() : Mix(long.Parse(words[1]), words[0] == "cycle");
            Console.WriteLine(JsonSerializer.Serialize(answer));
        }
    }
}
