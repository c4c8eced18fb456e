select i.order_id, i.sku, p.category, i.quantity, i.quantity * p.price as amount
from stg_items i
join stg_products p on p.sku = i.sku
