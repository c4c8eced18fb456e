select order_id, sku, quantity
from raw_items
