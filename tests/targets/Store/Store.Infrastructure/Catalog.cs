using System.Text.Json;
using Microsoft.EntityFrameworkCore;
using StackExchange.Redis;
using Store.Domain;

namespace Store.Infrastructure;

/// <summary>The products, from PostgreSQL through a cache in Redis.</summary>
public class Catalog(StoreContext store, IConnectionMultiplexer redis)
{
    public Task<List<Product>> ListAsync(decimal maxPrice) =>
        store.Products.AsNoTracking().Where(p => p.Price <= maxPrice).OrderBy(p => p.Id).Take(20).ToListAsync();

    public async Task<Product?> FindAsync(int id)
    {
        IDatabase cache = redis.GetDatabase();
        string? cached = await cache.StringGetAsync($"product:{id}");
        if (cached is not null)
        {
            return JsonSerializer.Deserialize<Product>(cached);
        }
        Product? product = await store.Products.AsNoTracking().SingleOrDefaultAsync(p => p.Id == id);
        await cache.StringSetAsync($"product:{id}", JsonSerializer.Serialize(product), TimeSpan.FromSeconds(5));
        return product;
    }
}
