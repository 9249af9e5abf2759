using Grpc.Core;
using Store.Contracts;
using Store.Domain;
using Store.Infrastructure;

namespace Store.Api.Services;

public class Checkout(
    Catalog catalog,
    OrderRepository orders,
    ShippingClient shipping,
    Inventory.InventoryClient inventory,
    IHttpContextAccessor accessor,
    ILogger<Checkout> log)
{
    private static readonly SemaphoreSlim Tills = new(4);

    public async Task<Order?> PlaceAsync(Basket basket, string caller)
    {
        Product? product = await catalog.FindAsync(basket.ProductId);
        if (product is null)
        {
            return null;
        }
        await inventory.ReserveAsync(
            new Reservation { ProductId = product.Id, Quantity = basket.Quantity },
            new Metadata { { "Authorization", caller } });
        Quote quote = await shipping.QuoteAsync(basket.Postcode);
        var order = new Order
        {
            Customer = accessor.HttpContext!.User.Identity!.Name!,
            Total = Pricing.Total(product, basket) + quote.Price,
            Lines = [new OrderLine { ProductId = product.Id, Quantity = basket.Quantity }],
        };
        await PayAsync(order);
        log.LogInformation("Order {Id} of {Customer} comes to {Total}", order.Id, order.Customer, order.Total);
        return order;
    }

    private async Task PayAsync(Order order)
    {
        await Tills.WaitAsync();
        try
        {
            await orders.AddAsync(order);
        }
        finally
        {
            if (!Switches.IsOn(Incident.LostSemaphore))
            {
                Tills.Release();
            }
        }
    }
}
