select id as payment_id, order_id, method, round(cents / 100.0, 2) as amount
from raw_payments
