using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Legacy;

/// <summary>
/// A target for the runtime's own sampler, which builds for .NET 6 too. It has a busy thread, a
/// parked one and a deep one. Each line of input is a command, which it answers with "done".
/// </summary>
public static class Program
{
    private static ulong state;
    private static volatile bool stalling;

    public static void Main()
    {
        Spawn("busy", Spin);
        Await(Spawn("parked", () => new Shelf<long>().Park("", 1)), Spawn("deep", () => Descend(300)));
        Console.WriteLine($"ready {Environment.ProcessId}");
        while (Console.ReadLine() is { } command)
        {
            Obey(command);
            Console.WriteLine("done");
        }
    }

    private static void Obey(string command)
    {
        switch (command)
        {
            case "late":
                Await(Spawn("late", CompiledLate));
                break;
            case "collect":
                GC.Collect();
                break;
            case "churn":
                for (int round = 0; round < 8; round++)
                {
                    RunOnce($"Round{round}");
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
                break;
            case "stall":
                Spawn("stall", HoldUpGC);
                SpinWait.SpinUntil(() => stalling);
                Thread.Sleep(100);
                GC.Collect();
                break;
        }
    }

    private static Thread Spawn(string name, ThreadStart body)
    {
        var thread = new Thread(body) { Name = name, IsBackground = true };
        thread.Start();
        return thread;
    }

    private static void Await(params Thread[] threads) =>
        SpinWait.SpinUntil(() => threads.All(thread => thread.ThreadState.HasFlag(ThreadState.WaitSleepJoin)));

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Spin()
    {
        while (true)
        {
            state = state * 6364136223846793005 + 1;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Descend(int depth)
    {
        if (depth == 0)
        {
            Thread.Sleep(Timeout.Infinite);
        }
        Descend(depth - 1);
    }

    // Barrier is precompiled, and nothing has loaded or entered it before.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void CompiledLate() => new Barrier(2).SignalAndWait();

    // Once it is collected, a dynamic method leaves its address to the next.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void RunOnce(string name)
    {
        var method = new DynamicMethod(name, null, null);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, 100);
        code.Emit(OpCodes.Call, typeof(Thread).GetMethod(nameof(Thread.Sleep), [typeof(int)])!);
        code.Emit(OpCodes.Ldc_I4_0);
        code.Emit(OpCodes.Call, typeof(Thread).GetMethod(nameof(Thread.Sleep), [typeof(int)])!);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Action>()();
    }

    // The runtime cannot suspend a thread inside such a call, and a second lock never returns.
    private static unsafe void HoldUpGC()
    {
        void* mutex = NativeMemory.AllocZeroed(64);
        for (int taken = 0; taken < 2; taken++)
        {
            stalling = taken == 1;
            Lock(mutex);
        }
    }

    [DllImport("libc", EntryPoint = "pthread_mutex_lock"), SuppressGCTransition]
    private static extern unsafe int Lock(void* mutex);
}

public sealed class Shelf<T>
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public void Park(string item, int count) => Thread.Sleep(Timeout.Infinite);
}
