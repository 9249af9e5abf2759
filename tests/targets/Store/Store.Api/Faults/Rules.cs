using System.Linq.Expressions;
using Store.Domain;

namespace Store.Api.Faults;

public static class Rules
{
    /// <summary>Keeps the JIT busy for two seconds, and returns the number of rules.</summary>
    public static int CompileAll()
    {
        long end = Environment.TickCount64 + 2000;
        int count = 0;
        for (; Environment.TickCount64 < end; count++)
        {
            Expression<Func<Product, bool>> rule = p => p.Price * 2 > 10 && p.Name.StartsWith("Product") && p.Id % 3 == 0;
            rule.Compile();
        }
        return count;
    }
}
