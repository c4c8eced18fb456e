select sku, name, category, (price_cents / 100.0)::numeric(10, 2) as price
from raw_products
