using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Scenarios;

public static class Work
{
    [MethodImpl(NoInlining)]
    public static void Spin(double milliseconds)
    {
        long start = Stopwatch.GetTimestamp();
        while (Stopwatch.GetElapsedTime(start).TotalMilliseconds < milliseconds)
        {
        }
    }

    public static void Forever(string thread, Action body, int stackBytes = 0) =>
        Program.Spawn(thread, () =>
        {
            while (true)
            {
                body();
            }
        }, stackBytes);
}

/// <summary>`Idle THREADS`</summary>
public static class Idle
{
    public static void Start(string[] args) => Program.AwaitBlocked(
        [.. Enumerable.Range(0, int.Parse(args[0])).Select(i => Program.Spawn($"parked-{i}", Shapes.Park, 256 << 10))]);
}

/// <summary>`Brief MILLISECONDS STATUS`: spins, then exits.</summary>
public static class Brief
{
    public static void Start(string[] args)
    {
        Work.Spin(int.Parse(args[0]));
        Environment.Exit(int.Parse(args[1]));
    }
}

/// <summary>Threads that use the CPU in different ways, beside twenty that sleep.</summary>
public static class Duties
{
    public static void Start(string[] args)
    {
        Idle.Start(["20"]);
        Work.Forever("bursts", () => { Work.Spin(2); Thread.Sleep(8); });
        Work.Forever("long-bursts", () => { Work.Spin(60); Thread.Sleep(140); });
        var zeros = File.OpenHandle("/dev/zero");
        var buffer = new byte[1 << 20];
        Work.Forever("kernel", () => ReadZeros(zeros, buffer));
    }

    [MethodImpl(NoInlining | NoOptimization)]
    private static void ReadZeros(Microsoft.Win32.SafeHandles.SafeFileHandle zeros, byte[] buffer) =>
        RandomAccess.Read(zeros, buffer, 0);
}

/// <summary>`Crowd THREADS`: that many spin.</summary>
public static class Crowd
{
    public static void Start(string[] args)
    {
        for (int i = 0; i < int.Parse(args[0]); i++)
        {
            Work.Forever("spinner", () => Work.Spin(1000));
        }
    }
}

/// <summary>A deadlock in a process that is busy otherwise.</summary>
public static class BusyDeadlock
{
    public static void Start(string[] args)
    {
        Deadlock.Start(args);
        Crowd.Start(["1"]);
    }
}

/// <summary>A thread that spins 4,500 frames down.</summary>
public static class DeepSpin
{
    private static readonly ManualResetEventSlim Arrived = new();

    public static void Start(string[] args)
    {
        Program.Spawn("deep", () => Descend(4500), 8 << 20);
        Arrived.Wait();
    }

    [MethodImpl(NoInlining)]
    private static int Descend(int depth)
    {
        if (depth == 1)
        {
            Arrived.Set();
            Work.Spin(double.MaxValue);
        }
        return depth == 1 ? 0 : Descend(depth - 1) ^ depth;
    }
}

/// <summary>A thread that does nothing but enter and leave a signal handler.</summary>
public static class Signalled
{
    public static void Start(string[] args)
    {
        Libc.signal(Libc.SigUsr2, Libc.Address("abs"));
        Work.Forever("signalled", () => Libc.raise(Libc.SigUsr2));
    }
}

/// <summary>One thread that is often in dispatch stubs, and one in prologs, throws and the GC.</summary>
public static class Edges
{
    private interface IShape
    {
        int Sides();
    }

    private sealed class Shape<T> : IShape
    {
        public int Sides() => Unsafe.SizeOf<T>();
    }

    public static void Start(string[] args)
    {
        IShape[] shapes = [new Shape<int>(), new Shape<long>(), new Shape<byte>(), new Shape<string>()];
        Work.Forever("dispatch", () => Dispatch(shapes));
        Work.Forever("throws", () => Throws(12));
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    private static int Dispatch(IShape[] shapes)
    {
        int sum = 0;
        for (int i = 0; i < 100_000; i++)
        {
            sum += shapes[i & 3].Sides();
        }
        return sum;
    }

    [MethodImpl(NoInlining)]
    private static int Throws(int depth)
    {
        try
        {
            return depth == 0 ? int.Parse("x") : Throws(depth - 1) + new byte[20_000].Length;
        }
        catch (FormatException) when (depth == 3)
        {
            return 0;
        }
    }
}

/// <summary>
/// Again and again: thread job-N runs a new dynamic method Job_N, and ends. The method is then
/// freed, so that a later one takes its address. Any line is answered with how often that happened.
/// </summary>
public static class Churn
{
    public static void Start(string[] args)
    {
        int count = 0;
        var compiled = new CompileListener();
        GCHandle.Alloc(Run(-1)); // An empty code heap would be released, not reused.
        Work.Forever("churn", () =>
        {
            int job = count++;
            Program.Spawn($"job-{job}", () => Run(job)).Join();
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        });
        Program.OnLine += _ => Console.WriteLine(
            compiled.Methods.Where(method => method.Name.StartsWith("Job_")).GroupBy(method => method.Address)
                .Sum(place => place.Count() - 1));
    }

    [MethodImpl(NoInlining)]
    private static Delegate Run(int job)
    {
        var method = new DynamicMethod($"Job_{job}", typeof(long), [typeof(long)]);
        ILGenerator il = method.GetILGenerator();
        Label again = il.DefineLabel();
        il.MarkLabel(again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I8, 1L);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue, again);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        var countDown = method.CreateDelegate<Func<long, long>>();
        countDown(150_000_000);
        return countDown;
    }
}

/// <summary>
/// `Libraries FOLDER NAME...`: again and again, thread NAME runs spin_NAME of NAME.so, which is then
/// unloaded. Any line is answered with the number of times that one took the place of the last.
/// </summary>
public static unsafe class Libraries
{
    public static void Start(string[] args)
    {
        nint previous = 0;
        int replacements = 0;
        Work.Forever("loader", () =>
        {
            foreach (string name in args[1..])
            {
                nint library = NativeLibrary.Load($"{args[0]}/{name}.so");
                nint spin = NativeLibrary.GetExport(library, $"spin_{name}");
                replacements += spin == previous ? 1 : 0;
                previous = spin;
                Program.Spawn(name, () => ((delegate* unmanaged<void>)spin)()).Join();
                NativeLibrary.Free(library);
            }
        });
        Program.OnLine += _ => Console.WriteLine(replacements);
    }
}

/// <summary>Spins, and on any line ends with an unhandled exception.</summary>
public static class Doomed
{
    public static void Start(string[] args)
    {
        Crowd.Start(["1"]);
        Program.OnLine += line => throw new InvalidOperationException(line);
    }
}

/// <summary>A thread in epoll_wait, which any stop interrupts. Any line is answered with the count.</summary>
public static unsafe class Undisturbed
{
    public static void Start(string[] args)
    {
        int interruptions = 0, descriptor = Libc.epoll_create1(0);
        void* events = NativeMemory.Alloc(64);
        Work.Forever("epoll", () => interruptions += Libc.epoll_wait(descriptor, events, 1, -1) < 0 ? 1 : 0);
        Crowd.Start(["1"]);
        Program.OnLine += _ => Console.WriteLine(interruptions);
    }
}

/// <summary>A deadlock beside a heap of so many gigabytes, which makes a dump large.</summary>
public static class Ballast
{
    private static readonly List<byte[]> Blocks = [];

    public static void Start(string[] args)
    {
        while (Blocks.Count < int.Parse(args[0]) * 64)
        {
            Blocks.Add(new byte[16 << 20]);
            Array.Fill(Blocks[^1], (byte)1);
        }
        Deadlock.Start([]);
    }
}
