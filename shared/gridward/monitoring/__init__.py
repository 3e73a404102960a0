"""Both studies on a stream of PMU readings, and the alarms that they raise."""
