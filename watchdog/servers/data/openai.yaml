title: the server
page: ""
busy: (?i)^HTTP 503(?!.*(upstream|unhealthy|dead))|busy|overloaded|queue is full|at capacity
