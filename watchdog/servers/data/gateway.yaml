title: the gateway
page: ""
leave_idle: 18
busy: (?i)currently busy|overloaded|queue is full|at capacity
without_metrics: Watch its engines too. Through a gateway, a hang in one of them looks like a long queue.
