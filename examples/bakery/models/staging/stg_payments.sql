select id as payment_id, order_id, method, (cents / 100.0)::numeric(10, 2) as amount
from raw_payments
