select sku, name, category, round(price_cents / 100.0, 2) as price
from raw_products
