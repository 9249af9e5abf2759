using Microsoft.EntityFrameworkCore;
using Store.Domain;

namespace Store.Infrastructure;

public class StoreContext(DbContextOptions<StoreContext> options) : DbContext(options)
{
    public DbSet<Product> Products => Set<Product>();
    public DbSet<Order> Orders => Set<Order>();
    public DbSet<OrderLine> OrderLines => Set<OrderLine>();

    /// <summary>Fills a new database with products 1 to 50, and an order for each.</summary>
    public async Task SeedAsync()
    {
        if (!await Database.EnsureCreatedAsync())
        {
            return;
        }
        await Database.ExecuteSqlRawAsync(
            """
            INSERT INTO "Products" ("Name", "Price") SELECT 'Product ' || n, n * 2.5 FROM generate_series(1, 50) n;
            INSERT INTO "Orders" ("Customer", "Total") SELECT 'customer-' || "Id", "Price" FROM "Products";
            INSERT INTO "OrderLines" ("OrderId", "ProductId", "Quantity") SELECT "Id", "Id", 1 FROM "Orders";
            """);
    }
}
