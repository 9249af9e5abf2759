using Store.Domain;
using Store.Infrastructure;

namespace Store.Api;

public static class ProductEndpoints
{
    public static async Task<IResult> ShowAsync(int id, Catalog catalog, ShippingClient shipping)
    {
        Product? product = await catalog.FindAsync(id);
        if (product is null)
        {
            return Results.NotFound();
        }
        if (Switches.IsOn(Incident.SyncOverAsync))
        {
            product.Price += shipping.Estimate();
        }
        Visits.Note(product);
        return Results.Ok(Pricing.Offer(product));
    }
}
