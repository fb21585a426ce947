name: support-desk
model:
  provider: openai
  name: ${DESK_MODEL:-gpt-5.4-mini}
  fallbacks: [openai/gpt-5.4]
system: |
  You answer a shop's customers. Ask the warehouse about a parcel before you refund it.
  Report the amount that was really refunded.
limits:
  max_cost_usd: 0.25
session:
  backend: sqlite
