using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Scenarios;

/// <summary>
/// Some twenty times a second, a new thread runs and throws in a new dynamic method, below a new
/// collectible assembly of each kind. Any line is answered with how many such jobs there were.
/// </summary>
public static class Turnover
{
    /// <summary>Does an hour's jobs in some minutes.</summary>
    private static bool hurried;

    public static void Start(string[] args)
    {
        hurried = args.Contains("hurried");
        int count = 0;
        byte[] image = File.ReadAllBytes(typeof(Turnover).Assembly.Location);
        Work.Forever("turnover", () =>
        {
            int job = count++;
            Program.Spawn($"job-{job}", () => Run(job, image)).Join();
            Thread.Sleep(hurried ? 0 : 30);
            if (job % 8 == 0)
            {
                GC.Collect();
            }
        });
        Program.OnLine += _ => Console.WriteLine(count);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void Invoke(Action next) => next();

    private static void Run(int job, byte[] image)
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        var loaded = context.LoadFromStream(new MemoryStream(image)).GetType(typeof(Turnover).FullName!)!
            .GetMethod(nameof(Invoke))!.CreateDelegate<Action<Action>>();

        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new($"Emitted{job}"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Emitted").DefineType($"Emitted.Type{job}", TypeAttributes.Public);
        EmitCall(type.DefineMethod("Invoke", MethodAttributes.Public | MethodAttributes.Static, null, [typeof(Action)]).GetILGenerator());
        var emitted = type.CreateType().GetMethod("Invoke")!.CreateDelegate<Action<Action>>();

        var method = new DynamicMethod($"Job_{job}", null, [typeof(Action)]);
        EmitCall(method.GetILGenerator());
        var dynamic = method.CreateDelegate<Action<Action>>();
        try
        {
            loaded(() => emitted(() => dynamic(() =>
            {
                Thread.Sleep(hurried ? 2 : 15);
                throw new InvalidDataException($"job {job}");
            })));
        }
        catch (InvalidDataException)
        {
            context.Unload();
        }
    }

    private static void EmitCall(ILGenerator il)
    {
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke")!);
        il.Emit(OpCodes.Call, typeof(Thread).GetMethod("MemoryBarrier")!); // so that the above is no tail call
        il.Emit(OpCodes.Ret);
    }
}
