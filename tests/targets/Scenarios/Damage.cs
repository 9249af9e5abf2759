using System.Reflection;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Scenarios;

/// <summary>
/// A deadlock between cycle-0 and cycle-1, and a thread "victim" in Victim.Wait. A line then names
/// damage that the process does to its own runtime's structures; "repair" undoes it all. No thread
/// that could trip over the damage runs meanwhile. The offsets are those of .NET 10.
/// </summary>
public static unsafe class Damage
{
    private const int ThreadLink = 112, ThreadOsId = 296, TableModule = 24, TableDictionaries = 48;
    private static readonly Stack<(nint Address, nint Value)> Undo = new(1 << 16);
    private static Thread? victim, before;

    private static class Victim<T>
    {
        [MethodImpl(NoInlining | NoOptimization)]
        public static void Wait() => Shapes.Park();
    }

    public static void Start(string[] args)
    {
        Program.AwaitBlocked(before = Program.Spawn("before", Shapes.Park));
        Deadlock.Start(["monitor", "monitor"]);
        Program.AwaitBlocked(victim = Program.Spawn("victim", Victim<KeyValuePair<int, long>>.Wait));
        nint table = typeof(Victim<KeyValuePair<int, long>>).TypeHandle.Value;
        nint pair = typeof(KeyValuePair<int, long>).TypeHandle.Value;
        nint method = typeof(Victim<KeyValuePair<int, long>>).GetMethod("Wait")!.MethodHandle.Value;
        nint early = Native(before), late = Native(victim), main = Native(Thread.CurrentThread);
        nint[] targets = [table, table + 8, table + TableModule, table + TableDictionaries, method, early + ThreadLink, late + ThreadOsId];
        var tearing = new ManualResetEventSlim();
        var actions = new Dictionary<string, Action>
        {
            ["repair"] = Repair,
            ["cyclic-threads"] = () => Write(late + ThreadLink, early + ThreadLink),
            ["cut-threads"] = () => Write(early + ThreadLink, 0x10000),
            ["no-threads"] = () => Write(main + ThreadLink, main + ThreadLink),
            ["cyclic-type"] = () => Write(**(nint**)(pair + TableDictionaries), pair),
            ["wild-module"] = () => Write(table + TableModule, pair),
            ["other-method"] = () => Write(method, *(nint*)method ^ 0x20),
            ["tear"] = tearing.Set,
        };
        Program.Spawn("tearer", () =>
        {
            tearing.Wait();
            Tear(targets);
        });
        Program.OnLine += line =>
        {
            actions[line]();
            Console.WriteLine("done");
        };
    }

    private static nint Native(Thread thread) => (nint)typeof(Thread)
        .GetField("_DONT_USE_InternalThread", BindingFlags.NonPublic | BindingFlags.Instance)!.GetValue(thread)!;

    private static void Write(nint address, nint value)
    {
        Undo.Push((address, *(nint*)address));
        *(nint*)address = value;
    }

    private static void Repair()
    {
        while (Undo.TryPop(out var write))
        {
            *(nint*)write.Address = write.Value;
        }
    }

    /// <summary>For good: each word flickers between its own value, noise and another's address.</summary>
    private static void Tear(nint[] targets)
    {
        var random = new Random(1);
        while (true)
        {
            nint* word = (nint*)targets[random.Next(targets.Length)];
            nint value = *word, noise = random.Next(2) == 0 ? (nint)random.NextInt64() : targets[random.Next(targets.Length)];
            *word = noise;
            Thread.Sleep(1);
            *word = value;
        }
    }
}
