select *
from users
where status = 'active'
