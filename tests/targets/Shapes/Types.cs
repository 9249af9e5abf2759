using System.Runtime.CompilerServices;
using System.Text.Json.Nodes;

namespace Shapes;

/// <summary>Types and fields, with where the runtime itself says that they are.</summary>
public static unsafe class Types
{
    public const int Constant = 1;

    public static readonly object Before = "text", Kept = new Dictionary<string, Uri[]>();

    public static string Describe()
    {
        var derived = new Derived<string>();
        ref byte start = ref Unsafe.As<StrongBox<byte>>(derived).Value;
        ThreadPool.GetMinThreads(out _, out _);
        GC.KeepAlive(Kept);
        return new JsonObject
        {
            ["Shapes.Types"] = Address(typeof(Types)),
            ["Shapes.Types+Derived<System.String>"] = Address(derived.GetType()),
            ["System.Object"] = Address(typeof(object)),
            ["System.Threading.Thread"] = Address(typeof(Thread)),
            ["System.Int32[,,]"] = Address(typeof(int[,,])),
            ["System.Byte*[]"] = Address(typeof(byte*[])),
            ["System.Collections.Generic.List<Shapes.Box+Lid<System.Int64, System.Uri>>"] = Address(typeof(List<Box<long>.Lid<Uri>>)),
            ["offsets"] = new JsonObject
            {
                ["Inherited"] = (int)Unsafe.ByteOffset(ref start, ref Unsafe.As<long, byte>(ref derived.Inherited)),
                ["Small"] = (int)Unsafe.ByteOffset(ref start, ref derived.Small),
                ["Item"] = (int)Unsafe.ByteOffset(ref start, ref Unsafe.As<string, byte>(ref derived.Item)),
            },
        }.ToJsonString();
    }

    private static string Address(Type type) => $"{type.TypeHandle.Value:x}";

    public class Parent
    {
        public long Inherited;
        public object? First;
    }

    public sealed class Derived<T> : Parent
    {
        public byte Small;
        public T Item = default!;
    }
}
