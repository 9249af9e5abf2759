using System.Diagnostics;
using System.Linq.Expressions;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Scenarios;

/// <summary>Parks a thread under each name that it is given.</summary>
public static class ThreadNames
{
    public static void Start(string[] args)
    {
        Thread[] threads = [.. args.Select(name => Program.Spawn(name, Shapes.Park))];
        Program.AwaitBlocked(threads);
    }
}

/// <summary>Parks a thread below two methods that are inlined into a third.</summary>
public static class Inlining
{
    private static int calls;

    public static void Start(string[] args) => Program.AwaitBlocked(Program.Spawn("inlined", Outer));

    [MethodImpl(NoInlining | AggressiveOptimization)]
    private static void Outer()
    {
        Sibling();
        Middle();
        calls++;
    }

    [MethodImpl(AggressiveInlining)]
    private static void Sibling()
    {
        calls += 3;
        Thread.MemoryBarrier();
    }

    [MethodImpl(AggressiveInlining)]
    private static void Middle()
    {
        calls++;
        Leaf();
        calls++;
    }

    [MethodImpl(AggressiveInlining)]
    private static void Leaf()
    {
        calls++;
        Park();
        calls++;
    }

    [MethodImpl(NoInlining | NoOptimization)]
    private static void Park() => Thread.Sleep(Timeout.Infinite);
}

/// <summary>Parks a thread below each of some compiled expressions.</summary>
public static class Expressions
{
    public sealed class Order
    {
        public int Quantity;

        [MethodImpl(NoInlining | NoOptimization)]
        public int Total()
        {
            Thread.Sleep(Timeout.Infinite);
            return Quantity;
        }
    }

    public static void Start(string[] args)
    {
        Program.AwaitBlocked(
            Run("method", (order, _) => Math.Abs(order.Total()) + 1),
            Run("field", (order, park) => order.Quantity + park() + 1),
            Run("framework", (_, park) => Math.Abs(park()) + 1));
    }

    private static Thread Run(string name, Expression<Func<Order, Func<int>, int>> expression)
    {
        var compiled = expression.Compile();
        return Program.Spawn(name, () => compiled(new Order(), new Order().Total));
    }
}

/// <summary>
/// For each line, some dynamic methods Job_N throw their number, and each is freed at once so that
/// the next takes its address. The answer is how often an address has been reused.
/// </summary>
public static class Successors
{
    public static void Start(string[] args)
    {
        int count = 0;
        var compiled = new CompileListener();
        System.Runtime.InteropServices.GCHandle.Alloc(Run(-1)); // An empty code heap would be released.
        Program.OnLine += _ =>
        {
            for (int i = 0; i < 20; i++)
            {
                Run(count++);
                for (int j = 0; j < 3; j++)
                {
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
            }
            Console.WriteLine(compiled.Methods.Where(method => method.Name.StartsWith("Job_"))
                .GroupBy(method => method.Address).Sum(place => place.Count() - 1));
        };
    }

    [MethodImpl(NoInlining)]
    private static Delegate Run(int job)
    {
        var method = new DynamicMethod($"Job_{job}", null, [typeof(Exception)]);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Throw);
        var fail = method.CreateDelegate<Action<Exception>>();
        try
        {
            fail(new InvalidDataException($"{job}"));
        }
        catch (InvalidDataException)
        {
        }
        return fail;
    }
}

/// <summary>A thread that spends its time in the write barrier.</summary>
public static class Stores
{
    private sealed class Link
    {
        public Link? Next;
    }

    public static void Start(string[] args)
    {
        var links = new Link[] { new(), new() };
        Work.Forever("stores", () => Store(links[0], links[1]));
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    private static void Store(Link from, Link to)
    {
        for (int i = 0; i < 100_000; i++)
        {
            Volatile.Write(ref from.Next, to);
        }
    }
}

/// <summary>Starts children that are not .NET, for as many milliseconds as it is told.</summary>
public static class Children
{
    public static void Start(string[] args)
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < int.Parse(args[0]);)
        {
            using var child = Process.Start("/bin/true");
            child.WaitForExit();
        }
        Environment.Exit(0);
    }
}

/// <summary>A line asks for that many GCs, and is answered with the total so far.</summary>
public static class GcCount
{
    public static void Start(string[] args) => Program.OnLine += line =>
    {
        for (int i = 0; i < int.Parse(line); i++)
        {
            GC.Collect(0);
        }
        Console.WriteLine(GC.CollectionCount(0));
    };
}

/// <summary>Parks a thread while the JIT compiles a method for it, by holding up an assembly's load.</summary>
public static class FirstCall
{
    public static void Start(string[] args)
    {
        var parked = new ManualResetEventSlim();
        AppDomain.CurrentDomain.AssemblyLoad += (_, load) =>
        {
            if (load.LoadedAssembly.GetName().Name == "System.Web.HttpUtility")
            {
                parked.Set();
                Shapes.Park();
            }
        };
        Thread first = Program.Spawn("first", Call);
        parked.Wait();
        Program.AwaitBlocked(first);
    }

    [MethodImpl(NoInlining | NoOptimization)]
    private static void Call() => Encode();

    [MethodImpl(NoInlining)]
    private static void Encode() => System.Web.HttpUtility.UrlEncode("a b");
}
