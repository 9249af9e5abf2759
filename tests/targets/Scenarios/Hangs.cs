using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Scenarios;

public sealed class Account;

/// <summary>
/// `Deadlock [KIND]...`: a cycle with one thread for each KIND (monitor, lock, rwlock, join).
/// Thread cycle-N holds resource N and waits for the next. A bystander waits for the first.
/// KIND "timed" is a monitor that is waited for with a timeout, which is no deadlock.
/// </summary>
public static class Deadlock
{
    private sealed record Resource(Action<Action> Hold, Action Await);

    public static void Start(string[] args)
    {
        string[] kinds = args.Length > 0 ? args : ["monitor", "monitor"];
        var threads = new Thread[kinds.Length];
        Resource[] resources = [.. kinds.Select((kind, i) => Create(kind, () => threads[i]))];
        int holding = 0;
        bool go = false;
        for (int i = 0; i < kinds.Length; i++)
        {
            int own = i;
            threads[i] = Program.Spawn($"cycle-{i}", () => resources[own].Hold(() =>
            {
                Interlocked.Increment(ref holding);
                while (!Volatile.Read(ref go))
                {
                    Thread.Yield();
                }
                resources[(own + 1) % kinds.Length].Await();
            }));
        }
        SpinWait.SpinUntil(() => Volatile.Read(ref holding) == kinds.Length);
        Volatile.Write(ref go, true);
        Program.AwaitBlocked([.. threads, Program.Spawn("bystander", resources[0].Await)]);
    }

    private static Resource Create(string kind, Func<Thread> holder)
    {
        var account = new Account();
        var readerWriter = new ReaderWriterLockSlim();
#if NET9_0_OR_GREATER
        var gate = new Lock();
#endif
        return kind switch
        {
            "monitor" => new(body => Transfer(account, body), () => Transfer(account, () => { })),
            "timed" => new(body => Transfer(account, body), () => Monitor.TryEnter(account, TimeSpan.FromHours(1))),
            "rwlock" => new(body => { readerWriter.EnterWriteLock(); body(); }, () => Read(readerWriter)),
            "join" => new(body => body(), () => Join(holder())),
#if NET9_0_OR_GREATER
            "lock" => new(body => Guarded(gate, body), () => Guarded(gate, () => { })),
#endif
            _ => throw new ArgumentException(kind),
        };
    }

    [MethodImpl(NoInlining)]
    public static void Transfer(Account account, Action body)
    {
        lock (account)
        {
            body();
        }
    }

#if NET9_0_OR_GREATER
    [MethodImpl(NoInlining)]
    private static void Guarded(Lock gate, Action body)
    {
        lock (gate)
        {
            body();
        }
    }
#endif

    [MethodImpl(NoInlining)]
    private static void Read(ReaderWriterLockSlim readerWriter) => readerWriter.EnterReadLock();

    [MethodImpl(NoInlining)]
    private static void Join(Thread thread) => thread.Join();
}

/// <summary>
/// Two deadlocks that no `lock` statement shows: one in which "pulsed" cannot return from
/// Monitor.Wait, and one of Joins alone. Beside them "writer" waits for two readers, and "keeper"
/// joins itself, as programs do to stay alive.
/// </summary>
public static class Knots
{
    public static void Start(string[] args)
    {
        Account outer = new(), inner = new();
        Program.AwaitBlocked(Program.Spawn("pulsed", () =>
            Deadlock.Transfer(outer, () => Deadlock.Transfer(inner, () => Monitor.Wait(inner)))));
        Program.Spawn("pulser", () => Deadlock.Transfer(inner, () =>
        {
            Monitor.Pulse(inner);
            Deadlock.Transfer(outer, () => { });
        }));

        Thread? second = null;
        Thread first = Program.Spawn("join-0", () =>
        {
            SpinWait.SpinUntil(() => Volatile.Read(ref second) != null);
            second!.Join();
        });
        Volatile.Write(ref second, Program.Spawn("join-1", () => first.Join()));

        var shared = new ReaderWriterLockSlim();
        shared.EnterReadLock();
        Program.Spawn("reader", shared.EnterReadLock).Join();
        Program.Spawn("writer", () => shared.EnterWriteLock());
        Program.Spawn("keeper", () => Thread.CurrentThread.Join());
    }
}

/// <summary>`Contention WAITERS`: one thread sleeps while it holds what the others want.</summary>
public static class Contention
{
    public static void Start(string[] args)
    {
        var account = new Account();
        Program.AwaitBlocked(Program.Spawn("owner", () => Deadlock.Transfer(account, SlowQuery)));
        Program.AwaitBlocked([.. Enumerable.Range(0, int.Parse(args[0])).Select(
            i => Program.Spawn("waiter", () => Deadlock.Transfer(account, () => { }), 256 << 10))]);
    }

    [MethodImpl(NoInlining)]
    private static void SlowQuery() => Thread.Sleep(Timeout.Infinite);
}

/// <summary>A GC that can never suspend the thread "culprit".</summary>
public static class GcStall
{
    public static void Start(string[] args)
    {
        bool inside = false;
        Work.Forever("victim", () => Work.Spin(1));
        Program.Spawn("culprit", () =>
        {
            Volatile.Write(ref inside, true);
            CallWithoutTransition();
        });
        SpinWait.SpinUntil(() => Volatile.Read(ref inside));
        Program.Spawn("collector", () =>
        {
            Thread.Sleep(200);
            GC.Collect();
        });
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    private static unsafe void CallWithoutTransition()
    {
        void* mutex = System.Runtime.InteropServices.NativeMemory.AllocZeroed(64);
        while (true)
        {
            _ = OperatingSystem.IsWindows() ? Kernel32.SleepWithoutTransition(Kernel32.Forever, 0) : Libc.LockWithoutTransition(mutex);
        }
    }
}

/// <summary>
/// `Allocate heavy` keeps what it allocates alive, so that GCs take much of the time; `Allocate
/// light` keeps nothing. Any line is answered with the runtime's total of pauses, in milliseconds.
/// </summary>
public static class Allocate
{
    public static void Start(string[] args)
    {
        var kept = new object[args[0] == "heavy" ? 300_000 : 1];
        var random = new Random(1);
        Work.Forever("allocator", () =>
        {
            kept[random.Next(kept.Length)] = new object[4];
            if (kept.Length == 1 && random.Next(10_000) == 0)
            {
                Thread.Sleep(1);
            }
        });
        SpinWait.SpinUntil(() => GC.CollectionCount(0) > 1);
        Program.OnLine += _ => Console.WriteLine((long)GC.GetTotalPauseDuration().TotalMilliseconds);
    }
}

/// <summary>Once a line comes, one GC follows another, while "bystander" has work to do.</summary>
public static class GcStorm
{
    public static void Start(string[] args) => Program.OnLine += _ =>
    {
        object[] kept = [.. Enumerable.Range(0, 300_000).Select(_ => new object())];
        Work.Forever("bystander", () =>
        {
            Thread.Sleep(1);
            for (int i = 0; i < 1000; i++)
            {
                Thread.Yield();
            }
        });
        Work.Forever("collector", () =>
        {
            GC.Collect();
            GC.KeepAlive(kept);
        });
    };
}

/// <summary>`Starvation ITEMS`: four pool threads at most, and work items that block on a task.</summary>
public static class Starvation
{
    private static int started;

    public static void Start(string[] args)
    {
        ThreadPool.SetMinThreads(4, 1);
        ThreadPool.SetMaxThreads(Math.Max(4, Environment.ProcessorCount), 1000);
        var never = new TaskCompletionSource<int>();
        int items = int.Parse(args[0]);
        for (int i = 0; i < items; i++)
        {
            Task.Run(() => FetchPrice(never.Task));
        }
        ThreadPool.GetMaxThreads(out int workers, out _);
        SpinWait.SpinUntil(() => Volatile.Read(ref started) == Math.Min(items, workers));
        Program.OnLine += _ => Console.WriteLine(ThreadPool.PendingWorkItemCount);
    }

    [MethodImpl(NoInlining | NoOptimization)]
    private static int FetchPrice(Task<int> price)
    {
        Interlocked.Increment(ref started);
        return price.Result;
    }
}

/// <summary>One thread for each thing that a thread can wait for, named after it.</summary>
public static class Waits
{
    public static void Start(string[] args)
    {
        var account = new Account();
        Thread sleeper = Program.Spawn("sleep", () => Deadlock.Transfer(account, Shapes.Park));
        Program.AwaitBlocked(sleeper);
        var socket = new System.Net.Sockets.UdpClient(new System.Net.IPEndPoint(System.Net.IPAddress.Loopback, 0));
        Program.Spawn("io", () => socket.Client.Receive(new byte[1]));
        Program.AwaitBlocked(
            Program.Spawn("lock", () => Deadlock.Transfer(account, () => { })),
            Program.Spawn("task", () => new TaskCompletionSource<int>().Task.GetAwaiter().GetResult()),
            Program.Spawn("thread", sleeper.Join),
            Program.Spawn("signal", () => new SemaphoreSlim(0).Wait()),
            Program.Spawn("signal event", () => new ManualResetEvent(false).WaitOne()),
            Program.Spawn("signal pulse", () => { var gate = new object(); lock (gate) { Monitor.Wait(gate); } }),
            Program.Spawn("work", () => new System.Collections.Concurrent.BlockingCollection<int>().Take()),
            Program.Spawn("\u001b[31m\a\n</b>", Shapes.Park));
        Task.Delay(1).Wait();
    }
}

/// <summary>A thread that ends while it holds a Monitor, which another then waits for.</summary>
public static class Abandoned
{
    public static void Start(string[] args)
    {
        var account = new Account();
        Program.Spawn("careless", () => Monitor.Enter(account)).Join();
        Program.AwaitBlocked(Program.Spawn("waiter", () => Deadlock.Transfer(account, () => { })));
    }
}

/// <summary>
/// Contention for a lock. At the first line, its owner ends without releasing it, and a new thread
/// holds up others at a second lock.
/// </summary>
public static class ChangingOwners
{
    public static void Start(string[] args)
    {
        var leave = new ManualResetEventSlim();
        Thread careless = HoldUp("careless", leave);
        Program.OnLine += _ =>
        {
            leave.Set();
            careless.Join();
            HoldUp("latecomer", new ManualResetEventSlim());
            Console.WriteLine("changed");
        };
    }

    private static Thread HoldUp(string name, ManualResetEventSlim leave)
    {
        var account = new Account();
        Thread owner = Program.Spawn(name, () =>
        {
            Monitor.Enter(account);
            leave.Wait();
        });
        Program.AwaitBlocked(owner);
        Program.AwaitBlocked([.. Enumerable.Range(0, 5).Select(
            i => Program.Spawn("waiter", () => Deadlock.Transfer(account, () => { })))]);
        return owner;
    }
}

/// <summary>Threads that take two locks in one order, over and over: contention, but no deadlock.</summary>
public static class OrderedLocks
{
    public static void Start(string[] args)
    {
        Account[] accounts = [new(), new(), new()];
        for (int i = 0; i < 6; i++)
        {
            (Account first, Account second) = (accounts[i % 2], accounts[i % 2 + 1]);
            Work.Forever("teller", () => Deadlock.Transfer(first, () => Deadlock.Transfer(second, () => Thread.Sleep(1))));
        }
    }
}

/// <summary>Idle until a line comes; then a thread spins for that many milliseconds.</summary>
public static class Episode
{
    public static void Start(string[] args) => Program.OnLine += line =>
    {
        Program.Spawn("episode", () => Work.Spin(int.Parse(line))).Join();
        Console.WriteLine("done");
    };
}

/// <summary>A deadlock and a spinning thread, which its user may trace even where Yama is on.</summary>
public static class Traceable
{
    public static void Start(string[] args)
    {
        const int SetTracer = 0x59616d61, Any = -1;
        Libc.prctl(SetTracer, Any);
        Deadlock.Start([]);
        Crowd.Start(["1"]);
    }
}
