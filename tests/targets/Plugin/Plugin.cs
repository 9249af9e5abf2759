using System.Runtime.CompilerServices;

namespace Plugin;

// Two editions of one assembly, in which the same tokens have other names and lines.
#if FIRST
public static class First
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void Alpha(Action park) => park();
}
#else
public static class Other
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    public static void Omega(Action park) => park();

    internal static int Added() => 1;
}
#endif
