#include "base/secrets.hpp"

#include "base/text.hpp"
#include "engine/command_mask.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("a masked command keeps what tells processes apart") {
  for (const char* kept :
       {"", "-bash", "/usr/sbin/sshd -D", "python3.11 -u manage.py", "python3 -m http.server",
        "/usr/bin/python3 /usr/bin/celery worker --queues mail", "node server", "bash deploy",
        "java -server -cp /opt/kafka/libs/kafka.jar kafka.Kafka /etc/kafka/server.properties",
        "java -jar shop.jar --port=8080", "nginx: worker process",
        "prometheus -config.file=/etc/prometheus.yml",
        "postgres: app shop 10.0.0.7(4410) idle in transaction"})
    CHECK(masked_command(kept) == kept);
  CHECK(masked_command("./dbdump lock true --password=x postgres://app:x@db/shop") ==
        "./dbdump *** --password=*** postgres://***");
  CHECK(masked_command("java -Xmx4g -Ddb.url=jdbc:mysql://x -jar a.jar --verb...") ==
        "java -X*** -Ddb.url=jdbc:mysql://*** -jar a.jar --verb...");
  CHECK(masked_command("notify /run/hooks/4TqLm27xWp0aa91Zk/body.json") == "notify /run/hooks/***/body.json");
  CHECK(masked_command("env PGPASSWORD=x psql -h db") == "env PGPASSWORD=*** *** -h ***");
}

TEST_CASE("no secret survives masking, wherever it stands, and masking twice changes nothing") {
  const std::vector<std::string> places{"mysql -p{}",
                                        "mysql -uroot -p {}",
                                        "redis-cli -a {}",
                                        "redis-cli AUTH {}",
                                        "tool {}",
                                        "tool --x {} --y",
                                        "tool --anything={}",
                                        "curl -u app:{} https://db",
                                        "curl -H Authorization: Bearer {}",
                                        "curl https://x/?t={}",
                                        "java -Dsecret={} -jar a.jar {}",
                                        "sh -c PGPASSWORD={} psql",
                                        "sh -c echo {} | login",
                                        "python3 job.py {}",
                                        "python3 -c login('{}')",
                                        "sqlplus scott/{}@db",
                                        "smbclient -U app%{}",
                                        "mount -o user=a,password={} x",
                                        "tool --password two {}",
                                        "tool --name=a --token {}...",
                                        "app:{}@db",
                                        "nginx: master process nginx -g {}",
                                        "docker run -e KEY={} image",
                                        "openssl enc -pass pass:{}",
                                        "tool\t--key\n{}",
                                        "tool /password:{}"};
  for (const std::string& place : places) {
    for (const char* secret : {"hunter2", "hunter", "aHhunter2+/==", "hunter==", "/Xhunter/2",
                               "eyJ.hunter.Sig", "/secret/hunter", "/var/hooks/9hunter4TqLm27xWp0"}) {
      std::string command = place;
      for (size_t at = 0; (at = command.find("{}")) != std::string::npos;) command.replace(at, 2, secret);
      const std::string masked = masked_command(command);
      CAPTURE(command, masked);
      CHECK((masked.find("hunter") == std::string::npos && masked_command(masked) == masked));
    }
  }
  for (const char* disguised : {"--hunter", "hunter.py", "/etc/hunter", "worker"})
    CHECK(masked_command(std::string("tool --password ") + disguised) == "tool --password ***");
}

TEST_CASE("a frame's commands are masked, left out or left whole, in labels and events") {
  Task task = facts::task(7, 7, "mysql");
  auto process = std::make_shared<Label>(*task.process);
  process->fields = {{"command", std::string("mysql -phunter2")}};
  task.process = process;
  SnapshotBuilder builder(sched_spec());
  builder.add(task, {}, {{"run_ns", 1}});
  builder.add_event({"crash", 0, "", process->fields});
  const auto frame = std::make_shared<Frame>();
  frame->tabs = {builder.finish(kSecond)};
  const auto commands = [&](CommandLines wanted) {
    const SnapshotPtr tab = CommandMask(wanted).apply(frame)->tabs[0];
    const auto* in_event = find_field<std::string>(tab->events.at(0).fields, "command");
    return tab->label(0, 0)->text("command") + "|" + (in_event != nullptr ? *in_event : "");
  };
  CHECK(commands(CommandLines::masked) == "mysql -p***|mysql -p***");
  CHECK(commands(CommandLines::none) == "|");
  CHECK(commands(CommandLines::whole) == "mysql -phunter2|mysql -phunter2");
}

}  // namespace kerntop
