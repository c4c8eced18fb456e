select id as customer_id, name, md5($salt || lower(email)) as email_hash, postcode, joined
from raw_customers
