using Grpc.Core;
using Microsoft.AspNetCore.Authorization;
using StackExchange.Redis;
using Store.Contracts;

namespace Store.Api.Services;

[Authorize]
public class InventoryService(IConnectionMultiplexer redis) : Inventory.InventoryBase
{
    public override async Task<Stock> Reserve(Reservation request, ServerCallContext context)
    {
        long reserved = await redis.GetDatabase().StringIncrementAsync($"reserved:{request.ProductId}", request.Quantity);
        return new Stock { Reserved = reserved };
    }
}
