  return new Promise<T>((resolve, reject) => {
    const alarm = new Alarm((time) => {
      call.expire(time, address);
      if (!call.settled) alarm.ringBy(call.deadline + 1);
    });
    const succeed: Resolve = (value) => {
      alarm.clear();
      resolve(value);
    };
    const fail: Reject = (error) => {
      alarm.clear();
      reject(error);
    };
    call.resolve = succeed;
    call.reject = fail;
    alarm.ringBy(call.deadline + 1);
    if (call.view.signal !== undefined) obeySignal(call, call.view.signal);
  });
}
