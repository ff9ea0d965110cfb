agent:
  type: function
  function: shop.py:reply
  set:  # each trial in flight has its own database
    DATABASE_URL: "postgresql://postgres@127.0.0.1:5432/orders_{worker}"
model: {}
run: {concurrency: 4}
