using System.Runtime.CompilerServices;

namespace Store.Domain;

public static class Pricing
{
    public static decimal Total(Product product, Basket basket)
    {
        decimal price = product.Price * basket.Quantity;
        return price - price * Discount(basket.Coupon);
    }

    private static decimal Discount(string? coupon) => coupon == "WELCOME" ? 0.1m : 0;

    /// <summary>Prepares a product for the shop window.</summary>
    public static Product Offer(Product product)
    {
        if (Switches.IsOn(Incident.HighCpu))
        {
            product.Price -= BestBundle(product.Id) % 2;
        }
        if (Switches.IsOn(Incident.ExceptionStorm))
        {
            product.Price -= Enumerable.Range(0, 100).Sum(i => ParseRebate($"rebate-{i}"));
        }
        return product;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long BestBundle(int productId)
    {
        long best = productId;
        for (int bundle = 0; bundle < 40_000_000; bundle++)
        {
            best = (best * 31 + bundle) & int.MaxValue;
        }
        return best;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int ParseRebate(string text)
    {
        try
        {
            return int.Parse(text);
        }
        catch (FormatException)
        {
            return 0;
        }
    }
}
