"""Long-term voltage stability: simulated load growth, and a detector trained on secure data.

The method is that of Yang, Qiu and Tong, DOI 10.35833/MPCE.2020.000526.
"""
