using System.Reflection;
using System.Reflection.Emit;

namespace Shapes;

/// <summary>Code that has no image: Reflection.Emit.</summary>
public static class Emitted
{
    public static void Start()
    {
        var method = new DynamicMethod("Conjured", typeof(int), [typeof(Func<int>), typeof(string)], typeof(Emitted).Module);
        CallFirstArgument(method.GetILGenerator());
        Parking.Start("dynamic", () => method.CreateDelegate<Func<Func<int>, string, int>>()(Parking.Park, ""));
        StartInAssembly("emitted", AssemblyBuilderAccess.Run, 2);
        // Enough to make the runtime's tables and heaps grow in pieces, and their indexes widen.
        StartInAssembly("emitted-large", AssemblyBuilderAccess.RunAndCollect, 5000);
    }

    private static void StartInAssembly(string thread, AssemblyBuilderAccess access, int methods)
    {
        ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Proxies"), access).DefineDynamicModule("Proxies");
        TypeBuilder outer = module.DefineType("Made.Outer", TypeAttributes.Public);
        TypeBuilder inner = outer.DefineNestedType("Inner", TypeAttributes.NestedPublic);
        var defined = new List<MethodBuilder>();
        for (int i = 0; i < methods; i++)
        {
            // In turns, so that neither type's methods are next to each other.
            MethodBuilder method = (i % 2 == 0 ? outer : inner).DefineMethod(
                $"Forward{i}", MethodAttributes.Public | MethodAttributes.Static, typeof(int), [typeof(Func<int>)]);
            method.SetImplementationFlags(MethodImplAttributes.NoInlining);
            CallFirstArgument(method.GetILGenerator());
            defined.Add(method);
        }
        defined[^1].DefineParameter(1, ParameterAttributes.None, "next");
        defined[0].DefineParameter(1, ParameterAttributes.None, "unused");
        outer.CreateType();
        MethodInfo last = inner.CreateType().GetMethod(defined[^1].Name)!;
        Parking.Start(thread, () => last.CreateDelegate<Func<Func<int>, int>>()(Parking.Park));
    }

    private static void CallFirstArgument(ILGenerator il)
    {
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Callvirt, typeof(Func<int>).GetMethod("Invoke")!);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Ret);
    }
}
