// Does what a stop by ptrace can harm. Each argument starts a thread of that name, and each line of
// input is a command. The native functions are those of tests/profilers/waits.c.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Harm;

internal static unsafe class Program
{
    private static long turns;

    [DllImport("libc")] private static extern int epoll_create1(int flags);
    [DllImport("libc")] private static extern int epoll_wait(int poller, byte* events, int count, int timeout);
    [DllImport("libc")] private static extern void memset(nint address, int value, nint size);
    [DllImport("waits")] private static extern void repeat_call(string name);
    [DllImport("waits")] private static extern void wait_below_alloca(int way, int size);
    [DllImport("waits")] private static extern nint describe_calls();

    private static void Main(string[] names)
    {
        foreach (string name in names)
            new Thread(() => Work(name)) { Name = name, IsBackground = true }.Start();
        Console.WriteLine("ready");
        while (Console.ReadLine() is string command)
        {
            if (command == "count")
                Console.WriteLine(Marshal.PtrToStringUTF8(describe_calls()));
            else
                new Thread(() => Crash(command)).Start();
        }
    }

    private static void Crash(string how)
    {
        if (how == "throw")
            throw new InvalidOperationException("on purpose");
        if (how == "failfast")
            Environment.FailFast("on purpose");
        memset(0x100000, 0, 8);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Work(string name)
    {
        switch (name)
        {
            case "spin":
                while (true)
                    turns++;
            case "nap":
                while (true)
                    Thread.Sleep(1);
            case "stackalloc":
                LeaveOldFrames(20);
                WaitBelowStackalloc(Environment.ProcessorCount * 100 + 3000);
                break;
            case ['a', 'l', 'l', 'o', 'c', 'a', char way]:
                LeaveOldFrames(20);
                wait_below_alloca(way - '0', 3000);
                break;
            default:
                repeat_call(name);
                break;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void LeaveOldFrames(int depth)
    {
        if (depth > 0)
            LeaveOldFrames(depth - 1);
    }

    // Optimized code calls native functions without a stub, so nothing saves its frame pointer.
    [SkipLocalsInit]
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void WaitBelowStackalloc(int size)
    {
        int poller = epoll_create1(0);
        byte* events = stackalloc byte[size];
        while (true)
            epoll_wait(poller, events, 1, -1);
    }
}
