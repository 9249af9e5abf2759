using Microsoft.AspNetCore.Authorization;
using Microsoft.AspNetCore.Mvc;
using Store.Api.Services;
using Store.Domain;
using Store.Infrastructure;

namespace Store.Api.Controllers;

[ApiController]
[Authorize]
[Route("orders")]
public class OrdersController(OrderRepository orders, Checkout checkout) : ControllerBase
{
    [HttpGet]
    public async Task<List<Order>> Recent() => await orders.RecentAsync();

    [HttpPost]
    public async Task<ActionResult<Order>> Place(Basket basket)
    {
        Order? order = await checkout.PlaceAsync(basket, Request.Headers.Authorization.ToString());
        return order is null ? NotFound() : order;
    }
}
