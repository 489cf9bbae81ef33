import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

// Threads that wait for each other in known ways:  java Locks SCENE
public class Locks {
  static final class Ledger {}

  static final Ledger ledger = new Ledger();
  static final Ledger other = new Ledger();
  static final ReentrantLock lock = new ReentrantLock();
  static final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
  static final List<Thread> waiters = new ArrayList<>();
  static volatile Object kept;

  static void rest() {
    while (true) LockSupport.park();
  }

  static Thread start(String name, Runnable work) {
    Thread thread = new Thread(work, name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  static void await(Thread thread) throws InterruptedException {
    while (thread.getState() == Thread.State.RUNNABLE || thread.getState() == Thread.State.NEW) Thread.sleep(5);
  }

  static void post() {
    synchronized (ledger) {
      rest();
    }
  }

  // Pools, timers, latches and conditions all wait for work.
  static void idle(int threads) throws Exception {
    ((ThreadPoolExecutor) Executors.newFixedThreadPool(threads)).prestartAllCoreThreads();
    Executors.newScheduledThreadPool(1).scheduleAtFixedRate(() -> {}, 0, 300, TimeUnit.MILLISECONDS);
    ForkJoinPool.commonPool().submit(() -> {}).get();
    new java.util.Timer(true);
    await(start("latch", () -> { try { new CountDownLatch(1).await(); } catch (InterruptedException e) {} }));
    await(start("permit", () -> new Semaphore(0).acquireUninterruptibly()));
  }

  static void locks() throws Exception {
    await(start("nightly-report-generator-\u00e9", Locks::post));
    await(start("holder-of-the-reentrant-lock", () -> { lock.lock(); rest(); }));
    await(start("reader", () -> { table.readLock().lock(); rest(); }));
    waiters.add(start("http-request-handler-0", Locks::post));
    waiters.add(start("http-request-handler-1", Locks::post));
    waiters.add(start("waiter-for-the-reentrant-lock", lock::lock));
    waiters.add(start("writer", table.writeLock()::lock));
    ReentrantLock second = new ReentrantLock();
    Phaser both = new Phaser(2);
    waiters.add(start("left", () -> { synchronized (other) { both.arriveAndAwaitAdvance(); second.lock(); } }));
    waiters.add(start("right", () -> { second.lock(); both.arriveAndAwaitAdvance(); synchronized (other) { rest(); } }));
    while (!second.hasQueuedThreads()) Thread.sleep(5);
  }

  // Each lock goes from thread to thread. A thread's name says which lock it uses.
  static void changing() {
    for (int index = 0; index < 8; ++index) {
      boolean onMonitor = index % 2 == 0;
      start((onMonitor ? "monitor-" : "lock-") + index, () -> {
        while (true) {
          kept = new byte[1 << 20];
          if (onMonitor) {
            synchronized (ledger) { LockSupport.parkNanos(150_000_000); }
          } else {
            lock.lock();
            LockSupport.parkNanos(150_000_000);
            lock.unlock();
          }
          LockSupport.parkNanos(1_000_000);
        }
      });
    }
  }

  static void collecting() {
    List<Object> live = new ArrayList<>();
    for (int index = 0; index < 300_000; ++index) live.add(new Object());
    kept = live;
    start("collector", () -> { while (true) { System.gc(); LockSupport.parkNanos(1_000_000); } });
  }

  public static void main(String[] words) throws Exception {
    idle(words.length > 1 ? Integer.parseInt(words[1]) : 4);
    if (words[0].equals("locks")) locks();
    if (words[0].equals("changing")) changing();
    if (words[0].equals("collecting")) collecting();
    for (Thread waiter : waiters) await(waiter);
    System.out.println("{}");
    System.in.read();
    System.exit(0);
  }
}
