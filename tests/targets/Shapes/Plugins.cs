using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Shapes;

public static class Plugins
{
    private static readonly Dictionary<string, (Thread Thread, WeakReference Context)> Running = [];

    public static string Obey(string[] words) => words[0] switch
    {
        "age" => Age(),
        "unload" => Unload(words[1]),
        _ => Load(words[0], words[1], words[2]),
    };

    /// <summary>The runtime reuses addresses only once its first reservation, under 2 GB, is spent.</summary>
    private static string Age()
    {
        for (int count = 1; count <= 32_768; count++)
        {
            new AssemblyLoadContext(null, isCollectible: true).Unload();
            if (count % 64 == 0)
            {
                Collect();
            }
        }
        for (int round = 0; round < 4; round++)
        {
            Collect();
        }
        return "aged";
    }

    /// <summary>Answers with the address of the method's MethodDesc.</summary>
    [MethodImpl(Parking.Kept)]
    private static string Load(string how, string thread, string path)
    {
        var context = new AssemblyLoadContext(thread, isCollectible: how == "collectible");
        Assembly assembly = how == "memory"
            ? context.LoadFromStream(new MemoryStream(File.ReadAllBytes(path)))
            : context.LoadFromAssemblyPath(path);
        MethodInfo method = assembly.GetExportedTypes()[0].GetMethods()[0];
        Action<Action> entry = method.CreateDelegate<Action<Action>>();
        Running[thread] = (Parking.Start(thread, () => entry(() => Parking.Park())), new WeakReference(context, true));
        if (context.IsCollectible)
        {
            context.Unload();
        }
        return $"{method.MethodHandle.Value:x}";
    }

    private static string Unload(string thread)
    {
        WeakReference context = Stop(thread);
        while (context.IsAlive)
        {
            Collect();
        }
        // The runtime frees the assembly's memory a little after its context.
        Collect();
        Collect();
        return "unloaded";
    }

    [MethodImpl(Parking.Kept)]
    private static WeakReference Stop(string thread)
    {
        Running.Remove(thread, out var running);
        running.Thread.Interrupt();
        running.Thread.Join();
        Parking.Forget(thread);
        return running.Context;
    }

    private static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }
}
