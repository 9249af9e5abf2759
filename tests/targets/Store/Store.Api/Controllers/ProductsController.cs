using Microsoft.AspNetCore.Mvc;
using Store.Domain;
using Store.Infrastructure;

namespace Store.Api.Controllers;

[ApiController]
[Route("products")]
public class ProductsController(Catalog catalog) : ControllerBase
{
    [HttpGet]
    public async Task<List<Product>> List(decimal maxPrice = 100) => await catalog.ListAsync(maxPrice);
}
