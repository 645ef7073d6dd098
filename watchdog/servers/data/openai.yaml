title: the server
page: ""
leave_idle: 60  # it may charge for each
busy: (?i)^HTTP 503(?!.*(upstream|unhealthy|dead))|busy|overloaded|queue is full|at capacity
