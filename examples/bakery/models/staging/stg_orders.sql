select id as order_id, customer_id, placed, status
from raw_orders
where placed >= $since
