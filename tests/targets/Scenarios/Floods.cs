using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Scenarios;

/// <summary>
/// Each line of input, "KIND MILLISECONDS", makes one thread do something for that long, and is
/// answered with how often it did.
/// </summary>
public static class Floods
{
    public static void Start(string[] args)
    {
        GC.KeepAlive(Source.Log);
        Program.OnLine += line =>
        {
            string[] words = line.Split(' ');
            Action<int> act = words[0] switch
            {
                "events" => Send,
                "paced" => SendPaced,
                "names" => RunNewMethods,
                _ => throw new ArgumentException(line),
            };
            int count = 0, ms = int.Parse(words[1]);
            for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < ms; count++)
            {
                act(count);
            }
            Console.WriteLine(count);
        };
    }

    private static string NewText() => Guid.NewGuid().ToString("N");

    /// <summary>An event, and now and then an exception. No two are alike.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Send(int number)
    {
        Source.Log.Drop(number, NewText());
        try
        {
            _ = number % 16 == 0 ? throw new FormatException(NewText()) : 0;
        }
        catch (FormatException)
        {
        }
    }

    private static void SendPaced(int number)
    {
        Send(number);
        Thread.Sleep(number % 4 == 0 ? 1 : 0);
    }

    /// <summary>Spends a moment at the end of a chain of methods with long, new names.</summary>
    private static void RunNewMethods(int number)
    {
        MethodInfo callee = typeof(Floods).GetMethod(nameof(Linger))!;
        for (int i = 0; i < 40; i++)
        {
            string name = string.Concat(Enumerable.Range(0, 6).Select(_ => NewText()));
            var method = new DynamicMethod("m" + name, null, null, typeof(Floods));
            ILGenerator code = method.GetILGenerator();
            code.Emit(OpCodes.Call, callee);
            code.Emit(OpCodes.Call, typeof(Thread).GetMethod(nameof(Thread.MemoryBarrier))!);
            code.Emit(OpCodes.Ret);
            callee = method;
        }
        callee.CreateDelegate<Action>()();
    }

    public static void Linger() => Thread.Sleep(3);

    [EventSource(Name = "Flood")]
    private sealed class Source : EventSource
    {
        public static readonly Source Log = new();

        [Event(1)]
        public void Drop(int number, string text) => WriteEvent(1, number, text);
    }
}
