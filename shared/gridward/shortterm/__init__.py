"""Short-term voltage stability: will voltages recover from a fault that has just cleared?"""
